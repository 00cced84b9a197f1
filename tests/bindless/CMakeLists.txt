stowage_test(table LIBRARIES compaction_models)

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
stowage_test(gpu LIBRARIES test_gpu_fixture LABELS driver)
stowage_shaders(bindless_gpu_test SOURCES shaders/arrays.comp shaders/sample.comp)
