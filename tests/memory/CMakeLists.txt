add_library(memory_fixture STATIC fixture.c)
target_link_libraries(memory_fixture PUBLIC test_sim_rig)

foreach(name ageing binding failure group growth mailbox mapping misuse model pool repeats thread types)
  stowage_test(${name} LIBRARIES memory_fixture)
endforeach()
stowage_test(limits LIBRARIES engine_on_sim)

if(UNIX)
  stowage_test(external LIBRARIES memory_fixture)
  stowage_test(gpu LIBRARIES stowage_gpu LABELS driver)
endif()
