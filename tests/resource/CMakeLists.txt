add_library(resource_contents STATIC contents.c)
target_link_libraries(resource_contents PUBLIC test_fixture)

foreach(name buffer chains fields image states lookup)
  stowage_test(${name} LIBRARIES resource_contents test_fixture)
endforeach()
stowage_test(gpu LIBRARIES resource_contents test_gpu_fixture LABELS driver)

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
stowage_test(chains_gpu LIBRARIES resource_contents test_gpu_fixture LABELS driver)
stowage_shaders(resource_chains_gpu_test TARGET_ENV vulkan1.2 SOURCES shaders/cover.mesh
  shaders/encode.comp shaders/one.task shaders/probe.comp ../pipeline/shaders/flat.frag)
