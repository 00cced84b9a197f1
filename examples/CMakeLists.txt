# Builds alone, against an installed Stowage, or as a part of Stowage's own build.
cmake_minimum_required(VERSION 3.21)
if(NOT TARGET stowage::stowage)
  project(stowage_examples LANGUAGES C)
  find_package(stowage REQUIRED)
  enable_testing()
endif()
set(CMAKE_C_STANDARD 11)
find_package(Vulkan REQUIRED)
find_program(GLSLANG NAMES glslangValidator glslang HINTS $ENV{VULKAN_SDK}/bin REQUIRED)

add_library(example_device STATIC device.c)
target_include_directories(example_device PUBLIC .)
target_link_libraries(example_device PUBLIC stowage::stowage Vulkan::Vulkan)
target_compile_options(example_device PRIVATE $<$<C_COMPILER_ID:MSVC>:/experimental:c11atomics>)

# example(NAME SOURCE... [SHADERS quad.vert...] [TARGET_ENV vulkan1.2]) builds the program NAME.
# Each of shaders/ becomes a header, "quad.vert.h", that defines `const uint32_t quad_vert[]`.
function(example name)
  cmake_parse_arguments(EXAMPLE "" TARGET_ENV SHADERS ${ARGN})
  if(NOT EXAMPLE_TARGET_ENV)
    set(EXAMPLE_TARGET_ENV vulkan1.1)
  endif()
  add_executable(example_${name} ${EXAMPLE_UNPARSED_ARGUMENTS})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE example_device)

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}_shaders)
  file(MAKE_DIRECTORY ${folder})
  target_include_directories(example_${name} SYSTEM PRIVATE ${folder})
  foreach(shader IN LISTS EXAMPLE_SHADERS)
    string(MAKE_C_IDENTIFIER ${shader} array)
    set(source ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/shaders/${shader})
    add_custom_command(OUTPUT ${folder}/${shader}.h DEPENDS ${source} VERBATIM
      COMMAND ${GLSLANG} --quiet --target-env ${EXAMPLE_TARGET_ENV} --vn ${array}
              -o ${folder}/${shader}.h ${source})
    target_sources(example_${name} PRIVATE ${folder}/${shader}.h)
  endforeach()
endfunction()

# The same, and runs it under the validation layer as the test examples.NAME.
function(tested_example name)
  example(${name} ${ARGN})
  add_test(NAME examples.${name} COMMAND example_${name} --validate)
  set_tests_properties(examples.${name} PROPERTIES LABELS driver TIMEOUT 300 SKIP_RETURN_CODE 77
    ENVIRONMENT "STOWAGE_PIPELINE_CACHE_DIR=off;VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1")
endfunction()

tested_example(allocator allocator.c)
tested_example(compute compute.c SHADERS square.comp)
tested_example(fence_engine fence_engine.c)
tested_example(game_caps game_caps.c)
tested_example(ray_tracing ray_tracing.c tracer.c TARGET_ENV vulkan1.2
               SHADERS trace.rchit trace.rgen trace.rint trace.rmiss)
tested_example(textured_quad textured_quad.c SHADERS quad.frag quad.vert)

# The rest are built where their libraries are found. Stowage's own tests insist on them.
set(need QUIET)
if(STOWAGE_TESTS)
  set(need REQUIRED)
endif()

find_package(glfw3 3.3 ${need})
if(glfw3_FOUND)
  example(windowed windowed/main.c windowed/screenshot.c windowed/streaming.c windowed/swapchain.c
          SHADERS quad.frag screen.vert)
  target_link_libraries(example_windowed PRIVATE glfw)
else()
  message(STATUS "The example `windowed` is left out: it needs GLFW (Debian: libglfw3-dev)")
endif()

find_package(PkgConfig ${need})
if(PKG_CONFIG_FOUND)
  pkg_check_modules(IMGUI ${need} IMPORTED_TARGET imgui)
endif()
if(IMGUI_FOUND)
  enable_language(CXX)
  tested_example(overlay overlay/main.cpp overlay/panel.cpp)
  target_link_libraries(example_overlay PRIVATE PkgConfig::IMGUI)
  set_target_properties(example_overlay PROPERTIES RUNTIME_OUTPUT_DIRECTORY overlay)
  set_tests_properties(examples.overlay PROPERTIES
    PASS_REGULAR_EXPRESSION "MiB live.*Last frame +1\\.0 MiB uploaded.*In all +10\\.0 MiB uploaded"
    # With the above, CTest no longer looks at the exit status.
    FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error|leak|expected")
else()
  message(STATUS "The example `overlay` is left out: it needs Dear ImGui")
endif()
