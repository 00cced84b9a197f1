add_test(NAME single.clashes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/clashes)
set_tests_properties(single.clashes PROPERTIES TIMEOUT 300 ENVIRONMENT CC=${CMAKE_C_COMPILER})
