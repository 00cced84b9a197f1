cmake_minimum_required(VERSION 3.21)
project(stowage VERSION 0.2.0 DESCRIPTION "GPU memory for Vulkan programs" LANGUAGES C)

# With the tools off, the defaults build the core alone.
option(STOWAGE_TOOLS "Build the command line and the examples" ${PROJECT_IS_TOP_LEVEL})
option(STOWAGE_TESTS "Build the tests" ${STOWAGE_TOOLS})
option(STOWAGE_BENCH "Build the benchmarks, which need STOWAGE_VMA_HEADER" OFF)
option(STOWAGE_SIM "Build the simulated device" ${STOWAGE_TOOLS})
option(STOWAGE_SIM_JSON "Let the simulated device read and write profiles, which needs Jansson" ON)
option(STOWAGE_TEXTURE_FILES "Build the texture file loader, which needs stb_image, libzstd and zlib"
       ${STOWAGE_TOOLS})
option(STOWAGE_INSTALL "Build the shared library, and add the rules to install"
       ${PROJECT_IS_TOP_LEVEL})
option(STOWAGE_ASSERTIONS "Check invariants and the lock order, as Debug builds do" OFF)
option(STOWAGE_WERROR "Treat warnings as errors" OFF)
set(STOWAGE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")
set(STOWAGE_VMA_HEADER "" CACHE FILEPATH "Your vk_mem_alloc.h, for the VMA drop-in")
set(STOWAGE_VMA_DEFINITIONS "" CACHE STRING "The macros that your program sets before including it")

include(cmake/Compiler.cmake)
find_package(Threads REQUIRED)

add_subdirectory(src)

if(STOWAGE_TOOLS OR STOWAGE_TESTS)
  include(cmake/Single.cmake)
endif()

if(STOWAGE_TEXTURE_FILES OR STOWAGE_TOOLS)
  add_subdirectory(texture_files)
endif()

if(STOWAGE_SIM OR STOWAGE_TOOLS OR STOWAGE_TESTS)
  if(STOWAGE_SIM_JSON OR STOWAGE_TOOLS)
    set(STOWAGE_SIM_JSON ON)
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
  endif()
  add_subdirectory(sim)
endif()

if(STOWAGE_TOOLS)
  pkg_check_modules(VULKAN_LOADER REQUIRED IMPORTED_TARGET vulkan)
  add_subdirectory(tools)
endif()

if(STOWAGE_VMA_HEADER)
  if(STOWAGE_BENCH OR (STOWAGE_TESTS AND STOWAGE_TOOLS))
    enable_language(CXX)
  endif()
  add_subdirectory(vma)
endif()

if(STOWAGE_BENCH)
  add_subdirectory(bench)
endif()

if(STOWAGE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(STOWAGE_TOOLS)
  add_subdirectory(examples)
  target_link_libraries(example_device INTERFACE stowage_driver_sanitizers)
endif()

if(STOWAGE_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Packages.cmake)
  endif()
endif()
