if(NOT TARGET stowage_vma OR NOT STOWAGE_TOOLS)
  return()
endif()

# One program checks the same promises of the drop-in and of real VMA.
function(promises_test name library)
  add_executable(vma_${name}_test allocations.c defragmentation.c driver.c main.c pools.c
                                  reports.c rig.c ${ARGN})
  target_link_libraries(vma_${name}_test PRIVATE ${library} stowage_vma_features stowage_gpu
                                                 stowage_sim test_support PkgConfig::JANSSON)
  add_test(NAME vma.${name} COMMAND vma_${name}_test)
  add_test(NAME vma.${name}_gpu COMMAND vma_${name}_test driver)
  set_tests_properties(vma.${name} vma.${name}_gpu PROPERTIES TIMEOUT 300)
  set_tests_properties(vma.${name}_gpu PROPERTIES LABELS driver)
endfunction()

promises_test(drop_in stowage_vma drop_in.c misuse.c)
target_compile_definitions(vma_drop_in_test PRIVATE DROP_IN)
target_link_libraries(vma_drop_in_test PRIVATE stowage_trace)

if(NOT STOWAGE_SANITIZE)
  promises_test(real real_vma)
  # Its sources are linted once, as the drop-in's.
  set_target_properties(vma_real_test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()

# Never built here: it gives the linter the file's compile command.
add_library(vma_program OBJECT EXCLUDE_FROM_ALL program.cpp)
target_link_libraries(vma_program PRIVATE stowage_vma)
