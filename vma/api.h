/* The user's vk_mem_alloc.h, as the drop-in sees it. CMakeLists.txt defines a STW_VMA_HAS_ macro
 * for each addition since 3.0 that this header has. */
#ifndef STW_VMA_API_H
#define STW_VMA_API_H

#include <stowage/base.h>

#ifndef VMA_CALL_PRE
#define VMA_CALL_PRE STOW_API
#endif

#include <stowage/vma.h>

/* Older headers leave these undefined. */
#ifndef VMA_EXTERNAL_MEMORY_WIN32
#define VMA_EXTERNAL_MEMORY_WIN32 0
#endif
#ifndef VMA_GET_PHYSICAL_DEVICE_PROPERTIES2
#define VMA_GET_PHYSICAL_DEVICE_PROPERTIES2 0
#endif

#endif
