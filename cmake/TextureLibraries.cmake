# Finds what stowage::texture_files links, for the build and for the installed package. Sets
# stowage_missing to a message if either library is absent.
find_library(STOWAGE_ZSTD_LIBRARY NAMES zstd zstd_static libzstd libzstd_static)
find_library(STOWAGE_ZLIB_LIBRARY NAMES z zlib zlibstatic)
unset(stowage_missing)
if(NOT STOWAGE_ZSTD_LIBRARY)
  set(stowage_missing "it needs libzstd (libzstd-dev), or STOWAGE_ZSTD_LIBRARY")
elseif(NOT STOWAGE_ZLIB_LIBRARY)
  set(stowage_missing "it needs zlib (zlib1g-dev), or STOWAGE_ZLIB_LIBRARY")
endif()
