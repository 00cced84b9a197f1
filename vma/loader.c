#include "loader.h"

#include "base/compiler.h"

#include <string.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

stw_any_function stw_find_vulkan_loader(void)
{
    const HMODULE loader = GetModuleHandleW(L"vulkan-1.dll");
    return loader ? (stw_any_function)GetProcAddress(loader, "vkGetInstanceProcAddr") : NULL;
}
#else
#include <dlfcn.h>

static const char *const names[] = {
#if defined(__APPLE__)
    "libvulkan.1.dylib", "@rpath/libvulkan.1.dylib", "libMoltenVK.dylib", "@rpath/libMoltenVK.dylib"
#else
    "libvulkan.so.1", "libvulkan.so"
#endif
};

stw_any_function stw_find_vulkan_loader(void)
{
    stw_any_function function = NULL;
    for (size_t at = 0; at < STW_COUNT_OF(names) && !function; at++) {
        void *loader = dlopen(names[at], RTLD_LAZY | RTLD_NOLOAD);
        if (!loader)
            continue;
        void *symbol = dlsym(loader, "vkGetInstanceProcAddr");
        memcpy(&function, &symbol, sizeof function);
        dlclose(loader);
    }
    return function;
}
#endif
