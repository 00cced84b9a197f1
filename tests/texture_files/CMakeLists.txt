add_library(texture_samples STATIC checks.c samples.c stb_write.c)
target_include_directories(texture_samples SYSTEM PUBLIC ${STOWAGE_STB_INCLUDE_DIR}
                           ${STOWAGE_ZSTD_INCLUDE_DIR} ${STOWAGE_ZLIB_INCLUDE_DIR})
target_link_libraries(texture_samples PUBLIC stowage::texture_files test_support ${STOWAGE_ZSTD_LIBRARY}
                                             ${STOWAGE_ZLIB_LIBRARY} $<$<BOOL:${UNIX}>:m>)

foreach(name dds ktx2 load picture)
  stowage_test(${name} LIBRARIES texture_samples)
endforeach()
stowage_test(source LIBRARIES texture_samples test_fixture test_scratch)
foreach(name basis texture)
  stowage_test(${name} LIBRARIES texture_samples test_fixture)
endforeach()
