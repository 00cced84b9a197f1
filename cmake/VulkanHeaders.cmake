# Sets STOWAGE_VULKAN_INCLUDE_DIR, or else a message in stowage_missing. FindVulkan would insist on
# the loader, which Stowage does not link.
find_path(STOWAGE_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h
          HINTS $ENV{VULKAN_SDK}/include $ENV{VULKAN_SDK}/Include
          DOC "The folder that holds vulkan/vulkan_core.h")
set(stowage_missing "")
if(NOT EXISTS "${STOWAGE_VULKAN_INCLUDE_DIR}/vulkan/vulkan_core.h")
  string(CONCAT stowage_missing
    "Stowage needs the Vulkan headers. Install the Vulkan SDK (libvulkan-dev on Debian and Ubuntu), "
    "set STOWAGE_VULKAN_INCLUDE_DIR to the folder that holds vulkan/vulkan_core.h, or define the "
    "target Vulkan::Headers first.")
endif()
