"""The core as a Conan 2 package: `conan create .`"""
import os
import re

from conan import ConanFile
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy, load


class Stowage(ConanFile):
    name = "stowage"
    description = "GPU memory for Vulkan programs"
    license = "MIT"
    package_type = "static-library"
    languages = "C"
    settings = "os", "arch", "compiler", "build_type"
    exports_sources = "CMakeLists.txt", "LICENSE", "cmake/*", "include/*", "src/*"

    def set_version(self):
        project = load(self, os.path.join(self.recipe_folder, "CMakeLists.txt"))
        self.version = re.search(r"project\(stowage VERSION ([0-9.]+)", project).group(1)

    def requirements(self):
        # Of both only the headers are used, and the public headers include Vulkan's.
        self.requires("vulkan-headers/[>=1.3]", transitive_headers=True)
        self.requires("xxhash/[>=0.8]", libs=False)

    def layout(self):
        cmake_layout(self)

    def generate(self):
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables.update(STOWAGE_TOOLS=False, STOWAGE_INSTALL=False)
        toolchain.generate()

    def build(self):
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self):
        copy(self, "LICENSE", self.source_folder, os.path.join(self.package_folder, "licenses"))
        copy(self, "include/*", self.source_folder, self.package_folder)
        for archive in ("*libstowage.a", "*stowage.lib"):
            copy(self, archive, self.build_folder, os.path.join(self.package_folder, "lib"),
                 keep_path=False)

    def package_info(self):
        self.cpp_info.libs = ["stowage"]
        if self.settings.os in ("Linux", "FreeBSD"):
            self.cpp_info.system_libs = ["pthread"]
