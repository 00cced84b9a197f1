add_library(memory_claims STATIC claims.c)
target_link_libraries(memory_claims PUBLIC test_fixture)

foreach(name ageing binding failure group growth mailbox mapping misuse model pool repeats thread types)
  stowage_test(${name} LIBRARIES memory_claims)
endforeach()

if(UNIX)
  stowage_test(external LIBRARIES memory_claims)
  stowage_test(gpu LIBRARIES stowage_gpu LABELS driver)
endif()
