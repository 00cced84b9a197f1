stowage_test(messages LIBRARIES test_sim_rig)
