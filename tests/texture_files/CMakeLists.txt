add_library(texture_samples STATIC checks.c samples.c stb_write.c)
target_include_directories(texture_samples SYSTEM PUBLIC ${STOWAGE_STB_INCLUDE_DIR})
target_link_libraries(texture_samples PUBLIC stowage::texture_files test_support
                                             $<$<BOOL:${UNIX}>:m>)

foreach(name dds ktx2 load picture)
  stowage_test(${name} LIBRARIES texture_samples)
endforeach()
stowage_test(texture LIBRARIES texture_samples test_sim_rig)

# Compiled in every build so that it stays current; linked only where libFuzzer is asked for.
if(STOWAGE_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(texture_file_fuzz ../fuzz/texture_file_fuzz.c)
  target_link_options(texture_file_fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_library(texture_file_fuzz OBJECT ../fuzz/texture_file_fuzz.c)
endif()
target_link_libraries(texture_file_fuzz PRIVATE stowage::texture_files)
