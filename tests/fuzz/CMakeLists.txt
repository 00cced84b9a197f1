if(NOT UNIX)
  return()
endif()

add_library(fuzz_targets STATIC pipeline_files.c profiles.c snapshots.c texture_files.c traces.c)
target_link_libraries(fuzz_targets PUBLIC pipeline_support texture_samples stowage_replay
                                          test_fixture)
stowage_test(mutation LIBRARIES fuzz_targets)

# Compiled in every build so that it stays current; linked only where libFuzzer is asked for.
if(STOWAGE_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzzer fuzzer.c)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzzer OBJECT fuzzer.c)
endif()
target_link_libraries(fuzzer PRIVATE fuzz_targets)
