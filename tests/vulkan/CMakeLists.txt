stowage_test(messages LIBRARIES stowage_sim)
stowage_test(chain LIBRARIES test_fixture)
stowage_test(device_info LIBRARIES test_fixture)

if(TARGET stowage_gpu)
  stowage_test(gpu LIBRARIES stowage_gpu LABELS driver)
endif()
