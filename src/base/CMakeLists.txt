# The tools and tests link this too, so that platform code exists once.
add_library(stowage_base OBJECT array.c clock.c file.c host.c map.c pages.c slots.c table.c
                                terminal.c thread.c)
target_include_directories(stowage_base PUBLIC ${PROJECT_SOURCE_DIR}/include ..)
target_link_libraries(stowage_base PUBLIC Threads::Threads)

find_path(STOWAGE_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(stowage_base SYSTEM PUBLIC ${STOWAGE_XXHASH_INCLUDE_DIR})
target_include_directories(stowage SYSTEM PRIVATE ${STOWAGE_XXHASH_INCLUDE_DIR})

target_sources(stowage PRIVATE $<TARGET_OBJECTS:stowage_base> result.c)
