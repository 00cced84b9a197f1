# Included as "gpu/gpu.h", "trace/trace.h" and so on.
add_library(stowage_gpu STATIC gpu/gpu.c gpu/selection.c)
target_include_directories(stowage_gpu PUBLIC .)
target_link_libraries(stowage_gpu PUBLIC stowage stowage_base PkgConfig::VULKAN_LOADER)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # An object, since the linker would not take from an archive what the sanitizer also defines.
  add_library(stowage_gpu_sanitizers OBJECT gpu/sanitizers.c)
  if(STOWAGE_SANITIZE)
    target_link_libraries(stowage_gpu INTERFACE $<TARGET_OBJECTS:stowage_gpu_sanitizers>)
    add_dependencies(stowage_gpu stowage_gpu_sanitizers)
  endif()
endif()
