stowage_test(context LIBRARIES test_fixture)

if(UNIX)
  stowage_test(readers LIBRARIES fuzz_targets)
endif()
