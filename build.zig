//! The core as a Zig package: the static library `stowage`, with its headers. Everything else is
//! built with CMake.
const std = @import("std");

pub fn build(b: *std.Build) !void {
    const target = b.standardTargetOptions(.{});
    const module = b.createModule(.{
        .target = target,
        .optimize = b.standardOptimizeOption(.{}),
        .link_libc = true,
    });
    module.addIncludePath(b.path("include"));
    module.addIncludePath(b.path("src"));
    if (b.option(std.Build.LazyPath, "vulkan_include", "The folder that holds vulkan/vulkan_core.h")) |folder|
        module.addSystemIncludePath(folder);
    if (b.option(std.Build.LazyPath, "xxhash_include", "The folder that holds xxhash.h")) |folder|
        module.addSystemIncludePath(folder);
    if (target.result.os.tag == .linux) {
        module.addCMacro("_GNU_SOURCE", "1");
        module.addCMacro("_FILE_OFFSET_BITS", "64");
    }
    module.addCSourceFiles(.{ .root = b.path("src"), .files = try sources(b), .flags = &.{"-std=c11"} });

    const library = b.addLibrary(.{ .name = "stowage", .linkage = .static, .root_module = module });
    library.installHeadersDirectory(b.path("include"), "", .{ .include_extensions = &.{ ".h", ".hpp", ".glsl" } });
    b.installArtifact(library);
}

/// Every C file under src/, in an order that does not depend on the file system.
fn sources(b: *std.Build) ![]const []const u8 {
    var folder = try b.build_root.handle.openDir("src", .{ .iterate = true });
    defer folder.close();
    var walker = try folder.walk(b.allocator);
    defer walker.deinit();
    var paths: std.ArrayList([]const u8) = .empty;
    while (try walker.next()) |entry| {
        if (std.mem.endsWith(u8, entry.path, ".c"))
            try paths.append(b.allocator, b.dupe(entry.path));
    }
    std.mem.sort([]const u8, paths.items, {}, comesBefore);
    return paths.items;
}

fn comesBefore(_: void, left: []const u8, right: []const u8) bool {
    return std.mem.lessThan(u8, left, right);
}
