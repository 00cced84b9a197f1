stowage_test(gpu LIBRARIES stowage_gpu LABELS driver)
stowage_test(observer LIBRARIES stowage_cli_common LABELS driver)

if(UNIX)
  add_library(test_run_tool STATIC run_tool.c)
  target_include_directories(test_run_tool PUBLIC .)
  target_compile_definitions(test_run_tool PRIVATE STOWAGE_TOOL="$<TARGET_FILE:stowage_cli>")
  target_link_libraries(test_run_tool PUBLIC test_scratch PkgConfig::JANSSON)
  add_dependencies(test_run_tool stowage_cli)

  stowage_test(command_line LIBRARIES test_run_tool stowage_sim)
  stowage_test(demo LIBRARIES test_run_tool texture_samples LABELS driver)
  # The longest, so it starts first.
  set_tests_properties(tools.demo PROPERTIES COST 100)
  add_test(NAME tools.flight COMMAND stowage_cli demo --size 32x18 --frames 24 --budget 32MiB)
  set_tests_properties(tools.flight PROPERTIES LABELS driver TIMEOUT 300
                       ENVIRONMENT STOWAGE_PIPELINE_CACHE_DIR=off)
  stowage_test(compare LIBRARIES test_run_tool)
  stowage_test(replay LIBRARIES test_run_tool)
  stowage_test(replay_targets LIBRARIES test_run_tool stowage_sim)
  stowage_test(replay_gpu LIBRARIES test_run_tool LABELS driver)
  stowage_test(report LIBRARIES test_run_tool stowage_report_reader)
endif()

if(TARGET stowage_layer)
  stowage_test(record_books LIBRARIES test_run_tool stowage_record stowage_trace)

  add_executable(record_subject record_subject.c)
  target_link_libraries(record_subject PRIVATE stowage_gpu stowage_base)
  stowage_test(record LIBRARIES test_run_tool LABELS driver)
  add_dependencies(tools_record_test record_subject)
  target_compile_definitions(tools_record_test PRIVATE
    SUBJECT="$<TARGET_FILE:record_subject>"
    STOWAGE_TOOL="$<TARGET_FILE:stowage_cli>"
    SANITIZERS="${STOWAGE_SANITIZE}"
    INSTALL_TOOLS="'${CMAKE_COMMAND}' --install '${PROJECT_BINARY_DIR}/tools'")
endif()
