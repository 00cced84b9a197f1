add_library(sim_rig STATIC rig.c work_rig.c)
target_link_libraries(sim_rig PUBLIC stowage_sim test_support)

foreach(name copies hazards memory placement profile time)
  stowage_test(${name} LIBRARIES sim_rig)
endforeach()
