/* The system's Vulkan loader, found at run time. */
#ifndef STW_VMA_LOADER_H
#define STW_VMA_LOADER_H

typedef void (*stw_any_function)(void);

/* The loader's vkGetInstanceProcAddr, if the process has linked or opened the loader; or NULL.
 * Naming the symbol instead would not link without the loader, and is a variable under volk. */
stw_any_function stw_find_vulkan_loader(void);

#endif
