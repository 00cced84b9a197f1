const std = @import("std");

pub fn build(b: *std.Build) void {
    const target = b.standardTargetOptions(.{});
    const optimize = b.standardOptimizeOption(.{});
    const stowage = b.dependency("stowage", .{ .target = target, .optimize = optimize });

    const module = b.createModule(.{ .target = target, .optimize = optimize, .link_libc = true });
    module.addCSourceFiles(.{ .files = &.{ "main.c", "real_device.c" } });
    module.linkLibrary(stowage.artifact("stowage"));
    module.linkSystemLibrary("vulkan", .{});
    const program = b.addExecutable(.{ .name = "c", .root_module = module });
    b.step("run", "Build and run the program").dependOn(&b.addRunArtifact(program).step);
}
