# Built with the tests, since only they may need a C++ compiler and Dear ImGui.
enable_language(CXX)
pkg_check_modules(IMGUI REQUIRED IMPORTED_TARGET imgui)

add_executable(example_overlay main.cpp panel.cpp)
set_target_properties(example_overlay PROPERTIES OUTPUT_NAME overlay)
target_link_libraries(example_overlay PRIVATE stowage_gpu PkgConfig::IMGUI)

add_test(NAME examples.overlay COMMAND example_overlay)
set_tests_properties(examples.overlay PROPERTIES LABELS driver TIMEOUT 300
  PASS_REGULAR_EXPRESSION "MiB live.*Last frame +1\\.0 MiB uploaded.*In all +10\\.0 MiB uploaded"
  # With the above, CTest no longer looks at the exit status.
  FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error|leak")
