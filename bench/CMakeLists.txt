if(NOT TARGET stowage_vma)
  message(FATAL_ERROR "The benchmarks need STOWAGE_VMA_HEADER, the path of vk_mem_alloc.h")
endif()

# The program carries its data, so that it can be copied alone to a machine with a GPU.
function(read_as_bytes variable file)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes ${hex})
  set(${variable} ${bytes} PARENT_SCOPE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endfunction()
read_as_bytes(profile data/nvidia-h200.json)
read_as_bytes(images data/nvidia-h200-image-requirements.csv)
file(CONFIGURE OUTPUT data.c CONTENT "const char bench_h200_profile[] = {${profile}0};
const char bench_h200_images[] = {${images}0};\n")

add_executable(stowage_bench
  ${CMAKE_CURRENT_BINARY_DIR}/data.c
  addresses.c
  bench.c
  best_fit.c
  call_list.c
  calls.c
  churn.c
  device.c
  drop_in.c
  files.c
  geometry.c
  groups.c
  held.c
  host_memory.c
  large_uploads.c
  loader.c
  lookups.c
  main.c
  overdraft.c
  owner.cpp
  packing.c
  pipelines.c
  push.c
  rays.c
  repeats.c
  sampling.c
  scene.c
  script.c
  slices.c
  small_transfers.c
  speed.c
  stalls.c
  stowage_allocator.c
  streaming.c
  texture_list.c
  textures.c
  transients.c
  unload.c
  uploads.c
  world.c)
set_target_properties(stowage_bench PROPERTIES CXX_STANDARD 17
                                               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
stowage_shaders(stowage_bench SOURCES shaders/material.vert shaders/material.frag
                                      shaders/meshes.comp shaders/sample.comp)

# One adapter calls real VMA and the drop-in.
foreach(library real_vma stowage_vma)
  add_library(bench_${library} STATIC vma_allocator.cpp vma_calls.cpp)
  set_target_properties(bench_${library} PROPERTIES CXX_STANDARD 17)
  target_link_libraries(bench_${library} PRIVATE ${library})
  target_link_libraries(stowage_bench PRIVATE bench_${library})
endforeach()
target_compile_definitions(bench_stowage_vma PRIVATE BENCH_DROP_IN)
set_target_properties(bench_stowage_vma PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(stowage_bench PRIVATE real_vma stowage_gpu stowage_trace stowage_sim
                                            stowage_texture_files
                                            stowage_base)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(stowage_bench PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
  find_library(STOWAGE_JANSSON_ARCHIVE libjansson.a HINTS ${JANSSON_LIBRARY_DIRS})
  if(STOWAGE_JANSSON_ARCHIVE)
    target_link_libraries(stowage_bench PRIVATE ${STOWAGE_JANSSON_ARCHIVE})
  endif()
endif()
