# Each of the core's tests has a twin that is linked with the generated stowage.c in place of the
# library. Build the target single_tests, then run `ctest -C single -L single`.
add_library(single_object OBJECT EXCLUDE_FROM_ALL ${single_files})
add_dependencies(single_object stowage_single)
target_link_libraries(single_object PRIVATE stowage_headers)
if(NOT MSVC)
  # As its users compile it, since some of GCC's warnings come only with inlining.
  target_compile_options(single_object PRIVATE -O2 -g1)
endif()
add_custom_target(single_tests)

function(add_single_twin folder name)
  if(NOT IS_DIRECTORY ${PROJECT_SOURCE_DIR}/src/${folder} AND
     NOT folder MATCHES "^(bindless|budgets|checks|compaction|format|inspect|limits)$")
    return()
  endif()
  set(original ${folder}_${name}_test)
  # An object that is named outright defines every symbol first, so the archive gives none.
  add_executable(single_${original} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:single_object>
                                                     $<TARGET_OBJECTS:${original}>)
  set_target_properties(single_${original} PROPERTIES LINKER_LANGUAGE C)
  get_target_property(libraries ${original} LINK_LIBRARIES)
  target_link_libraries(single_${original} PRIVATE ${libraries})
  add_dependencies(single_tests single_${original})
  add_test(NAME single.${folder}.${name} COMMAND single_${original} CONFIGURATIONS single)
  set_tests_properties(single.${folder}.${name} PROPERTIES LABELS single TIMEOUT 300)
endfunction()
