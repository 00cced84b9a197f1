add_library(transient_graph STATIC graph.c)
target_link_libraries(transient_graph PUBLIC test_fixture)

stowage_test(sim LIBRARIES transient_graph test_fixture PkgConfig::JANSSON)
stowage_test(gpu LIBRARIES transient_graph test_gpu_fixture LABELS driver)
