find_package(Threads REQUIRED)
find_path(STOWAGE_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h
          HINTS $ENV{VULKAN_SDK}/include $ENV{VULKAN_SDK}/Include REQUIRED)

add_library(stowage context.c)
add_library(stowage::stowage ALIAS stowage)
target_include_directories(stowage PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_include_directories(stowage SYSTEM PUBLIC ${STOWAGE_VULKAN_INCLUDE_DIR})
target_link_libraries(stowage PRIVATE Threads::Threads)

# The rooms. Each may include only those before it.
add_subdirectory(base)
add_subdirectory(range)
add_subdirectory(memory)
add_subdirectory(timeline)
add_subdirectory(transfer)
add_subdirectory(resource)
add_subdirectory(residency)
add_subdirectory(frame)
add_subdirectory(pipeline)
