stowage_test(arena LIBRARIES engine_on_sim)
stowage_test(copies LIBRARIES engine_on_sim)

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
stowage_test(gpu LIBRARIES engine_on_gpu LABELS driver)
stowage_shaders(geometry_gpu_test SOURCES shaders/weigh.comp)
