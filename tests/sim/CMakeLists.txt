add_library(sim_rig STATIC rig.c)
target_link_libraries(sim_rig PUBLIC stowage_sim test_support)

foreach(name memory placement profile)
  stowage_test(${name} LIBRARIES sim_rig)
endforeach()
