/* The user's vk_mem_alloc.h, as the drop-in sees it. CMakeLists.txt defines a STW_VMA_HAS_ macro
 * for each addition since 3.0 that this header has. */
#ifndef STW_VMA_API_H
#define STW_VMA_API_H

#include <stowage/base.h>

#ifdef STW_VMA_DLL
#undef VMA_CALL_PRE
#define VMA_CALL_PRE __declspec(dllexport)
#elif !defined(VMA_CALL_PRE)
#define VMA_CALL_PRE STOW_API
#endif

#include <stowage/vma.h>

#include <string.h>

/* What a call returns where VMA would assert on an argument. */
#define STW_VMA_MISUSE VK_ERROR_INITIALIZATION_FAILED

/* Zeroes what a call gives back, unless the pointer is null, so that a refusal leaves no junk. */
#define STW_VMA_CLEAR(output) ((output) ? (void)memset(output, 0, sizeof *(output)) : (void)0)

/* Older headers leave these undefined. */
#ifndef VMA_EXTERNAL_MEMORY_WIN32
#define VMA_EXTERNAL_MEMORY_WIN32 0
#endif
#ifndef VMA_GET_PHYSICAL_DEVICE_PROPERTIES2
#define VMA_GET_PHYSICAL_DEVICE_PROPERTIES2 0
#endif

#endif
