# The tools and tests link this too, so that platform code exists once.
add_library(stowage_base OBJECT array.c assert.c clock.c file.c host.c map.c pages.c slots.c
                                table.c thread.c)
target_include_directories(stowage_base PUBLIC ${PROJECT_SOURCE_DIR}/include ..)
target_link_libraries(stowage_base PUBLIC Threads::Threads)

# Only its header is used, so nothing of xxHash is linked.
if(TARGET xxHash::xxhash AND NOT STOWAGE_XXHASH_INCLUDE_DIR)
  set(STOWAGE_XXHASH_INCLUDE_DIR $<TARGET_PROPERTY:xxHash::xxhash,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  find_path(STOWAGE_XXHASH_INCLUDE_DIR xxhash.h DOC "The folder that holds xxhash.h")
  if(NOT EXISTS "${STOWAGE_XXHASH_INCLUDE_DIR}/xxhash.h")
    message(FATAL_ERROR
      "Stowage needs xxhash.h, version 0.8 or later. Install xxHash (libxxhash-dev on Debian and "
      "Ubuntu, xxhash in vcpkg and Homebrew), set STOWAGE_XXHASH_INCLUDE_DIR to the folder that "
      "holds the header, or define the target xxHash::xxhash before adding Stowage.")
  endif()
endif()
target_include_directories(stowage_base SYSTEM PUBLIC ${STOWAGE_XXHASH_INCLUDE_DIR})
target_include_directories(stowage SYSTEM PRIVATE ${STOWAGE_XXHASH_INCLUDE_DIR})

target_sources(stowage PRIVATE $<TARGET_OBJECTS:stowage_base> result.c)
