add_library(transient_graph STATIC graph.c set.c)
target_link_libraries(transient_graph PUBLIC test_fixture)

foreach(name model placement reuse)
  stowage_test(${name} LIBRARIES transient_graph test_fixture)
endforeach()
stowage_test(ids LIBRARIES transient_graph test_fixture PkgConfig::JANSSON)
stowage_test(gpu LIBRARIES transient_graph test_gpu_fixture LABELS driver)
