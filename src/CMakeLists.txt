include(${PROJECT_SOURCE_DIR}/cmake/Headers.cmake)

add_library(stowage STATIC context.c)
add_library(stowage::stowage ALIAS stowage)
target_include_directories(stowage PRIVATE .)
target_link_libraries(stowage PUBLIC stowage_headers PRIVATE Threads::Threads)

# The rooms. Each may include only those before it, and pipeline only base: see scripts/rooms.
add_subdirectory(base)
add_subdirectory(range)
add_subdirectory(memory)
add_subdirectory(timeline)
add_subdirectory(transfer)
add_subdirectory(resource)
add_subdirectory(residency)
add_subdirectory(frame)
add_subdirectory(checks)
add_subdirectory(inspect)
add_subdirectory(pipeline)

include(${PROJECT_SOURCE_DIR}/cmake/Shared.cmake)
