stowage_test(messages LIBRARIES test_sim_rig)
stowage_test(chain LIBRARIES test_sim_rig)
stowage_test(device_info LIBRARIES test_sim_rig)

if(TARGET stowage_gpu)
  stowage_test(gpu LIBRARIES stowage_gpu LABELS driver)
endif()
