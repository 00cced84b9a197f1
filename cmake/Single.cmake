# The core as two files, which are installed beside the tools and which the tests link.
set(single_files ${PROJECT_BINARY_DIR}/single/stowage.c ${PROJECT_BINARY_DIR}/single/stowage.h)
file(GLOB generator scripts/single scripts/amalgamate/*)
# The library is rebuilt whenever one of the core's sources or headers changes.
add_custom_command(OUTPUT ${single_files} DEPENDS stowage ${generator} VERBATIM
                   COMMAND ${PROJECT_SOURCE_DIR}/scripts/single ${PROJECT_BINARY_DIR}/single
                           ${STOWAGE_XXHASH_INCLUDE_DIR}/xxhash.h)
if(STOWAGE_TOOLS AND STOWAGE_INSTALL)
  add_custom_target(stowage_single ALL DEPENDS ${single_files})
else()
  add_custom_target(stowage_single DEPENDS ${single_files})
endif()
