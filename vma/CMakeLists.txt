if(NOT EXISTS "${STOWAGE_VMA_HEADER}" OR IS_DIRECTORY "${STOWAGE_VMA_HEADER}")
  message(FATAL_ERROR "STOWAGE_VMA_HEADER must be the path of vk_mem_alloc.h, "
                      "not \"${STOWAGE_VMA_HEADER}\"")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${STOWAGE_VMA_HEADER})
get_filename_component(folder ${STOWAGE_VMA_HEADER} DIRECTORY)

# Most releases have no version macro, and many programs carry a copy from between two, so the
# header's declarations say what it has.
file(READ ${STOWAGE_VMA_HEADER} declarations)
string(FIND "${declarations}" "#ifdef VMA_IMPLEMENTATION" end)
string(SUBSTRING "${declarations}" 0 ${end} declarations)
foreach(needed vmaCalculateStatistics vmaSetAllocationName vmaCreateAliasingImage
               vmaBeginDefragmentationPass VmaDefragmentationMoveOperation VMA_MEMORY_USAGE_AUTO)
  if(NOT declarations MATCHES "${needed}")
    message(FATAL_ERROR
      "The drop-in needs the vk_mem_alloc.h of VMA 3.0.0 or later, but ${STOWAGE_VMA_HEADER} does "
      "not declare ${needed}. Update VMA first; if that file only includes the real header, set "
      "STOWAGE_VMA_HEADER to the real one.")
  endif()
endforeach()
set(additions
    ALIASING_2 "POST vmaCreateAliasingBuffer2"
    BREAK_CALLBACK "pfnBreakCallback"
    COPIES "POST vmaCopyMemoryToAllocation"
    INFO_2 "POST vmaGetAllocationInfo2"
    VOLK_IMPORT "POST vmaImportVulkanFunctionsFromVolk"
    DEDICATED_CALLS "POST vmaAllocateDedicatedMemory"
    MIN_ALIGNMENT "VkDeviceSize minAlignment\;"
    WIN32_HANDLE_2 "POST vmaGetMemoryWin32Handle2")
add_library(stowage_vma_features INTERFACE)
foreach(word IN LISTS additions)
  if(word MATCHES "^[A-Z_0-9]+$")
    set(addition ${word})
  elseif(declarations MATCHES "${word}")
    target_compile_definitions(stowage_vma_features INTERFACE STW_VMA_HAS_${addition})
  endif()
endforeach()

set(sources
  allocate.c
  allocator.c
  blocks.c
  carve.c
  census.c
  choice.c
  defragment.c
  dump.c
  functions.c
  host.c
  loader.c
  mapping.c
  pool.c
  record.c
  resources.c
  space.c
  statistics.c
  virtual.c
  win32_handles.c)

add_library(stowage_vma STATIC ${sources} volk.c)
add_library(stowage::vma ALIAS stowage_vma)
target_link_libraries(stowage_vma PUBLIC stowage)

# A linker leaves an archive alone whose functions the program has defined itself. Asking for one
# that VMA lacks brings the drop-in in, so that a VMA compiled elsewhere clashes with it.
set(anchor stow_vma_get_context)
if(APPLE OR (WIN32 AND CMAKE_SIZEOF_VOID_P EQUAL 4))
  set(anchor _${anchor})
endif()
if(MSVC)
  target_link_options(stowage_vma INTERFACE LINKER:/INCLUDE:${anchor})
else()
  target_link_options(stowage_vma INTERFACE LINKER:-u,${anchor})
endif()

# It holds the core too, so that a binding has one file to load.
stowage_shared_library(stowage_vma ${CMAKE_CURRENT_SOURCE_DIR}/include/stowage/vma.h)
add_library(stowage::vma_shared ALIAS stowage_vma_shared)
target_sources(stowage_vma_shared PRIVATE ${sources})
set_target_properties(stowage_vma_shared PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
if(WIN32)
  target_compile_definitions(stowage_vma_shared PRIVATE STW_VMA_DLL)
endif()

foreach(target stowage_vma stowage_vma_shared)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${folder}>)
  # The program's macros are public, since they change the layout of VMA's structs.
  target_compile_definitions(${target} PUBLIC ${STOWAGE_VMA_DEFINITIONS}
    INTERFACE VMA_CONFIGURATION_USER_INCLUDES_H="stowage/vma_replaced.inc")
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:stowage_base>
                                          $<BUILD_INTERFACE:stowage_vma_features> ${CMAKE_DL_LIBS})
endforeach()

# Real VMA, for the tests and benchmarks: compiled once, as it ships, and with its functions renamed
# so that it fits in one program with the drop-in. Linking this renames a target's calls too.
if(STOWAGE_BENCH OR (STOWAGE_TESTS AND STOWAGE_TOOLS AND NOT STOWAGE_SANITIZE))
  string(REGEX MATCHALL "VMA_CALL_POST vma[A-Za-z0-9]+" functions "${declarations}")
  list(TRANSFORM functions REPLACE ".* (.*)" "\\1=real_\\1")
  file(CONFIGURE OUTPUT real_vma.cpp CONTENT "#define VMA_IMPLEMENTATION
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_DYNAMIC_VULKAN_FUNCTIONS 1
#include <vk_mem_alloc.h>\n")
  add_library(real_vma STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/real_vma.cpp)
  set_target_properties(real_vma PROPERTIES CXX_STANDARD 17 COMPILE_OPTIONS "-O2;-g0;-w;-DNDEBUG")
  target_include_directories(real_vma SYSTEM PUBLIC ${folder})
  target_compile_definitions(real_vma PUBLIC ${functions} ${STOWAGE_VMA_DEFINITIONS})
  target_link_libraries(real_vma PUBLIC stowage_headers)
endif()
