add_library(transient_graph STATIC graph.c)
target_link_libraries(transient_graph PUBLIC engine_parts)

stowage_test(sim LIBRARIES transient_graph engine_on_sim PkgConfig::JANSSON)
stowage_test(gpu LIBRARIES transient_graph engine_on_gpu LABELS driver)
