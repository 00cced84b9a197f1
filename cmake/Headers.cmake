# What everything that includes a public header needs: Stowage's headers and Vulkan's. An installed
# package looks for Vulkan's again, on its user's machine.
add_library(stowage_headers INTERFACE)
target_include_directories(stowage_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

if(TARGET Vulkan::Headers)
  target_link_libraries(stowage_headers INTERFACE $<BUILD_INTERFACE:Vulkan::Headers>)
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/VulkanHeaders.cmake)
if(stowage_missing)
  message(FATAL_ERROR "${stowage_missing}")
endif()
target_include_directories(stowage_headers SYSTEM
                           INTERFACE $<BUILD_INTERFACE:${STOWAGE_VULKAN_INCLUDE_DIR}>)
