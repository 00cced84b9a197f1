add_library(test_fixture STATIC fixture.c helpers.c program.c queue.c)
target_link_libraries(test_fixture PUBLIC stowage_sim test_support)

if(TARGET stowage_gpu)
  add_library(test_gpu_fixture STATIC gpu_fixture.c)
  target_link_libraries(test_gpu_fixture PUBLIC test_fixture stowage_gpu)
endif()

add_library(test_scratch STATIC scratch.c)
target_link_libraries(test_scratch PUBLIC test_support)
