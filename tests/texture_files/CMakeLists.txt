add_library(texture_samples STATIC checks.c samples.c stb_write.c)
target_include_directories(texture_samples SYSTEM PUBLIC ${STOWAGE_STB_INCLUDE_DIR})
target_link_libraries(texture_samples PUBLIC stowage::texture_files test_support
                                             $<$<BOOL:${UNIX}>:m>)

foreach(name dds ktx2 load picture)
  stowage_test(${name} LIBRARIES texture_samples)
endforeach()
stowage_test(texture LIBRARIES texture_samples test_sim_rig)
