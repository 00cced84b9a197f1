cmake_minimum_required(VERSION 3.21)
project(stowage VERSION 0.1.0 DESCRIPTION "GPU memory for Vulkan programs" LANGUAGES C)

option(STOWAGE_TOOLS "Build the simulated device, the command line and the examples"
       ${PROJECT_IS_TOP_LEVEL})
option(STOWAGE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(STOWAGE_BENCH "Build the benchmarks, which need STOWAGE_VMA_HEADER" OFF)
option(STOWAGE_TEXTURE_FILES "Build the texture file loader, which needs stb_image"
       ${PROJECT_IS_TOP_LEVEL})
option(STOWAGE_WERROR "Treat warnings as errors" OFF)
set(STOWAGE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

include(cmake/Compiler.cmake)

add_subdirectory(src)

if(STOWAGE_TEXTURE_FILES OR STOWAGE_TOOLS OR STOWAGE_TESTS)
  add_subdirectory(texture_files)
endif()

if(STOWAGE_TOOLS OR STOWAGE_TESTS)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
  pkg_check_modules(VULKAN_LOADER REQUIRED IMPORTED_TARGET vulkan)
  add_subdirectory(sim)
  add_subdirectory(tools)
endif()

if(STOWAGE_BENCH)
  add_subdirectory(bench)
endif()

if(STOWAGE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(STOWAGE_TOOLS OR STOWAGE_TESTS)
  add_subdirectory(examples)
endif()
