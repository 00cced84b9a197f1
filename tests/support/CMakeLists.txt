add_library(test_sim_rig STATIC sim_rig.c)
target_link_libraries(test_sim_rig PUBLIC stowage_sim test_support)
