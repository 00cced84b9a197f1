include(${PROJECT_SOURCE_DIR}/cmake/Headers.cmake)

add_library(stowage STATIC context.c tuning.c)
add_library(stowage::stowage ALIAS stowage)
target_include_directories(stowage PRIVATE .)
target_link_libraries(stowage PUBLIC stowage_headers PRIVATE Threads::Threads)

# The modules. Each may include only those before it, and pipeline only the first two: see scripts/rooms.
add_subdirectory(base)
add_subdirectory(vulkan)
add_subdirectory(range)
add_subdirectory(budget)
add_subdirectory(memory)
add_subdirectory(timeline)
add_subdirectory(transfer)
add_subdirectory(resource)
add_subdirectory(defrag)
add_subdirectory(geometry)
add_subdirectory(frame)
add_subdirectory(transient)
add_subdirectory(debug)
add_subdirectory(pipeline)

include(${PROJECT_SOURCE_DIR}/cmake/Shared.cmake)
