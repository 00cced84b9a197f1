# What everything that includes a public header needs: Stowage's headers and Vulkan's. An installed
# package looks for Vulkan's again, on its user's machine.
add_library(stowage_headers INTERFACE)
target_include_directories(stowage_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

if(TARGET Vulkan::Headers)
  target_link_libraries(stowage_headers INTERFACE $<BUILD_INTERFACE:Vulkan::Headers>)
  get_target_property(vulkan_folders Vulkan::Headers INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM vulkan_folders REPLACE "^\\$<BUILD_INTERFACE:(.*)>$" "\\1")
else()
  include(${CMAKE_CURRENT_LIST_DIR}/VulkanHeaders.cmake)
  if(stowage_missing)
    message(FATAL_ERROR "${stowage_missing}")
  endif()
  target_include_directories(stowage_headers SYSTEM
                             INTERFACE $<BUILD_INTERFACE:${STOWAGE_VULKAN_INCLUDE_DIR}>)
  set(vulkan_folders ${STOWAGE_VULKAN_INCLUDE_DIR})
endif()

# Older headers would give hundreds of the compiler's errors, in place of this one.
foreach(folder IN LISTS vulkan_folders)
  if(EXISTS "${folder}/vulkan/vulkan_core.h")
    file(STRINGS "${folder}/vulkan/vulkan_core.h" is_new_enough REGEX "#define VK_VERSION_1_3 ")
    if(NOT is_new_enough)
      message(FATAL_ERROR
        "Stowage needs the Vulkan headers of 1.3 or later, but those in ${folder} are older. "
        "Update them; the program can still ask for Vulkan 1.0, and run on it.")
    endif()
    break()
  endif()
endforeach()
