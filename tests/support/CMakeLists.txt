add_library(test_sim_rig STATIC sim_rig.c)
target_link_libraries(test_sim_rig PUBLIC stowage_sim test_support)

add_library(test_scratch STATIC scratch.c)
target_link_libraries(test_scratch PUBLIC test_support)
