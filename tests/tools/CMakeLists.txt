stowage_test(gpu LIBRARIES stowage_gpu LABELS driver)

if(UNIX)
  add_library(test_run_tool STATIC run_tool.c)
  target_include_directories(test_run_tool PUBLIC .)
  target_compile_definitions(test_run_tool PRIVATE STOWAGE_TOOL="$<TARGET_FILE:stowage_cli>")
  target_link_libraries(test_run_tool PUBLIC test_support PkgConfig::JANSSON)
  add_dependencies(test_run_tool stowage_cli)

  stowage_test(command_line LIBRARIES test_run_tool stowage_sim)
  stowage_test(replay LIBRARIES test_run_tool)
  stowage_test(replay_targets LIBRARIES test_run_tool stowage_sim)
  stowage_test(replay_gpu LIBRARIES test_run_tool LABELS driver)
endif()
