enable_language(CXX)
add_executable(cpp_owners_test owners_test.cpp)
set_target_properties(cpp_owners_test PROPERTIES CXX_STANDARD 11 CXX_EXTENSIONS OFF)
# Not test_support, whose headers use C11 atomics.
target_link_libraries(cpp_owners_test PRIVATE stowage stowage_sim PkgConfig::CMOCKA)
add_test(NAME cpp.owners COMMAND cpp_owners_test)

# The manual's C++, compiled as tests/docs compiles its C.
find_program(AWK awk REQUIRED)
set(page ${PROJECT_SOURCE_DIR}/docs/installing.md)
set(extract ${PROJECT_SOURCE_DIR}/tests/docs/extract.awk)
add_custom_command(OUTPUT installing.cpp DEPENDS ${page} ${extract} VERBATIM
  COMMAND ${AWK} -v language=cpp -f ${extract} ${page} > installing.cpp)
add_library(docs_cpp_code OBJECT installing.cpp)
set_target_properties(docs_cpp_code PROPERTIES CXX_STANDARD 11 CXX_EXTENSIONS OFF)
target_compile_definitions(docs_cpp_code PRIVATE PAGE_INSTALLING)
target_include_directories(docs_cpp_code PRIVATE ..)
target_link_libraries(docs_cpp_code PRIVATE stowage stowage_sim)
target_compile_options(docs_cpp_code PRIVATE -Werror -Wno-shadow -Wno-missing-declarations)
