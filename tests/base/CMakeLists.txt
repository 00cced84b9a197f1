stowage_test(containers)
stowage_test(file LIBRARIES test_scratch)
stowage_test(portable_file)
target_compile_definitions(base_portable_file_test PRIVATE SCRATCH_DIR="${CMAKE_CURRENT_BINARY_DIR}")
