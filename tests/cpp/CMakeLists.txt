enable_language(CXX)
add_executable(cpp_owners_test owners_test.cpp)
set_target_properties(cpp_owners_test PROPERTIES CXX_STANDARD 11 CXX_EXTENSIONS OFF)
# Not test_support, whose headers use C11 atomics.
target_link_libraries(cpp_owners_test PRIVATE stowage stowage_sim PkgConfig::CMOCKA)
add_test(NAME cpp.owners COMMAND cpp_owners_test)
add_test(NAME cpp.coverage COMMAND ${CMAKE_COMMAND} -DHEADERS=${PROJECT_SOURCE_DIR}/include/stowage
                                   -P ${CMAKE_CURRENT_SOURCE_DIR}/coverage.cmake)

# The manual's C++ and the README's C, as C++20.
find_program(AWK awk REQUIRED)
set(extract ${PROJECT_SOURCE_DIR}/tests/docs/extract.awk)
add_library(docs_cpp_code OBJECT)
function(compile_page page language name)
  add_custom_command(OUTPUT ${name}.cpp DEPENDS ${page} ${extract} VERBATIM
    COMMAND ${AWK} -v language=${language} -f ${extract} ${page} > ${name}.cpp)
  set_source_files_properties(${name}.cpp PROPERTIES COMPILE_DEFINITIONS PAGE_${name})
  target_sources(docs_cpp_code PRIVATE ${name}.cpp)
endfunction()
compile_page(${PROJECT_SOURCE_DIR}/docs/installing.md cpp INSTALLING)
compile_page(${PROJECT_SOURCE_DIR}/README.md c README)
set_target_properties(docs_cpp_code PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF)
target_include_directories(docs_cpp_code PRIVATE ..)
target_link_libraries(docs_cpp_code PRIVATE stowage stowage_sim stowage_texture_files)
target_compile_options(docs_cpp_code PRIVATE -Werror -Wno-shadow -Wno-missing-declarations -Wno-unused-function
                       -Wno-missing-field-initializers)
