enable_language(CXX)
add_executable(cpp_owners_test owners_test.cpp)
set_target_properties(cpp_owners_test PROPERTIES CXX_STANDARD 11 CXX_EXTENSIONS OFF)
# Not test_support, whose headers use C11 atomics.
target_link_libraries(cpp_owners_test PRIVATE stowage stowage_sim PkgConfig::CMOCKA)
add_test(NAME cpp.owners COMMAND cpp_owners_test)
