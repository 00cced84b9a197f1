# Included as "gpu/gpu.h", "trace/trace.h" and so on.
add_library(stowage_gpu STATIC gpu/gpu.c gpu/selection.c)
target_include_directories(stowage_gpu PUBLIC .)
target_link_libraries(stowage_gpu PUBLIC stowage stowage_base PkgConfig::VULKAN_LOADER)
