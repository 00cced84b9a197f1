add_library(residency_support STATIC scene.c world.c)
target_link_libraries(residency_support PUBLIC engine_on_sim)

foreach(name bindless budget dip eviction host_copy model plan pool reclaim resource)
  stowage_test(${name} LIBRARIES residency_support)
endforeach()

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
stowage_test(gpu LIBRARIES engine_on_gpu stowage_sim LABELS driver)
stowage_shaders(residency_gpu_test SOURCES shaders/arrays.comp shaders/sample.comp)
