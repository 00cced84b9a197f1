stowage_test(address LIBRARIES test_fixture)
stowage_test(arena LIBRARIES test_fixture)
stowage_test(copies LIBRARIES test_fixture)

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
stowage_test(gpu LIBRARIES test_gpu_fixture LABELS driver)
stowage_shaders(geometry_gpu_test SOURCES shaders/weigh.comp)
stowage_test(address_gpu LIBRARIES test_gpu_fixture LABELS driver)
stowage_shaders(geometry_address_gpu_test SOURCES ${PROJECT_SOURCE_DIR}/bench/shaders/meshes.comp)
