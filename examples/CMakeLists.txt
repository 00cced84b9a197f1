# stowage_example(NAME [LIBRARY...]) builds NAME.c, and runs it as the test examples.NAME.
function(stowage_example name)
  add_executable(example_${name} ${name}.c)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE ${ARGN} stowage_gpu)
  if(STOWAGE_TESTS)
    add_test(NAME examples.${name} COMMAND example_${name})
    set_tests_properties(examples.${name} PROPERTIES LABELS driver TIMEOUT 300)
  endif()
endfunction()

stowage_example(allocator)
