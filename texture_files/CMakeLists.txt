find_path(STOWAGE_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
find_path(STOWAGE_ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_path(STOWAGE_ZLIB_INCLUDE_DIR zlib.h REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/TextureLibraries.cmake)
if(stowage_missing)
  message(FATAL_ERROR "STOWAGE_TEXTURE_FILES: ${stowage_missing}")
endif()

# It has its own names.c, which the shared library does not export.
add_library(stowage_texture_files STATIC
  basis.c color.c dds.c dds_format.c hdr.c inflate.c jpeg.c ktx2.c load.c masks.c picture.c png.c
  source.c stb.c texture.c tga.c ${PROJECT_SOURCE_DIR}/src/vulkan/names.c)
add_library(stowage::texture_files ALIAS stowage_texture_files)
target_include_directories(stowage_texture_files
                           PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(stowage_texture_files SYSTEM PRIVATE ${STOWAGE_STB_INCLUDE_DIR}
                           ${STOWAGE_ZSTD_INCLUDE_DIR} ${STOWAGE_ZLIB_INCLUDE_DIR})
# The installed package finds the two libraries again, so that it names no path of this machine.
target_link_libraries(stowage_texture_files PUBLIC stowage
                      PRIVATE $<BUILD_INTERFACE:stowage_base> $<BUILD_INTERFACE:${STOWAGE_ZSTD_LIBRARY}>
                              $<BUILD_INTERFACE:${STOWAGE_ZLIB_LIBRARY}> $<$<BOOL:${UNIX}>:m>)

if(NOT MSVC)
  # stb_image declares functions that it does not define, which GCC reports despite SYSTEM.
  set_source_files_properties(stb.c PROPERTIES COMPILE_OPTIONS -Wno-unused-function)
endif()
