add_library(bindless_sets STATIC sets.c)
target_link_libraries(bindless_sets PUBLIC compaction_models)

stowage_test(table LIBRARIES bindless_sets)
stowage_test(arrays LIBRARIES bindless_sets)

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
stowage_test(gpu LIBRARIES test_gpu_fixture LABELS driver)
stowage_shaders(bindless_gpu_test SOURCES shaders/arrays.comp shaders/sample.comp)
