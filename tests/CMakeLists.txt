find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Workloads and device reports that are other people's data. Tests that need them skip without.
set(STOWAGE_SHARED_DIR ${PROJECT_SOURCE_DIR}/../shared CACHE PATH "Folder with devices/ and traces/")

add_library(test_support STATIC support/test_host.c)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC stowage stowage_base PkgConfig::CMOCKA)
target_compile_definitions(test_support PUBLIC SHARED_DIR="${STOWAGE_SHARED_DIR}"
                                               SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# A test takes longer to optimise than to run, and longer still to link with its own copy of the
# library's debug information. Debug builds and sanitizers keep that; the library keeps its flags.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT STOWAGE_SANITIZE)
  set(optimised $<CONFIG:Release,RelWithDebInfo>)
  target_compile_options(test_support PUBLIC "$<${optimised}:-Og;-g0>")
  target_link_options(test_support PUBLIC $<${optimised}:LINKER:--strip-debug>)
endif()

include(single/Twins.cmake)

# stowage_test(NAME [LIBRARIES ...] [LABELS ...]) builds NAME_test.c as the test FOLDER.NAME.
# Tests that use the machine's Vulkan driver carry the label `driver`.
function(stowage_test name)
  cmake_parse_arguments(TEST "" "" "LIBRARIES;LABELS" ${ARGN})
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  set(target ${folder}_${name}_test)
  add_executable(${target} ${name}_test.c)
  target_link_libraries(${target} PRIVATE ${TEST_LIBRARIES} test_support)
  add_test(NAME ${folder}.${name} COMMAND ${target})
  set_tests_properties(${folder}.${name} PROPERTIES LABELS "${TEST_LABELS}" TIMEOUT 300)
  if(NOT driver IN_LIST TEST_LABELS)
    add_single_twin(${folder} ${name})
  endif()
endfunction()

set(STOWAGE_TEST_SUITES * CACHE STRING "The folders under tests/ to configure")
if(STOWAGE_TEST_SUITES STREQUAL * AND NOT STOWAGE_TOOLS)
  message(FATAL_ERROR "The whole of the tests needs STOWAGE_TOOLS; or set STOWAGE_TEST_SUITES")
endif()
list(TRANSFORM STOWAGE_TEST_SUITES APPEND /CMakeLists.txt OUTPUT_VARIABLE patterns)
file(GLOB suites CONFIGURE_DEPENDS ${patterns})
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
