add_library(stowage_sim STATIC
  binding.c control.c device.c dispatch.c external.c formats.c image_shape.c mapping.c memory.c
  objects.c profile.c profile_json.c properties.c resources.c spans.c)
add_library(stowage::sim ALIAS stowage_sim)
target_include_directories(stowage_sim PUBLIC include ${PROJECT_SOURCE_DIR}/include)
target_include_directories(stowage_sim SYSTEM PUBLIC ${STOWAGE_VULKAN_INCLUDE_DIR})
target_link_libraries(stowage_sim PRIVATE stowage_base PkgConfig::JANSSON)
if(NOT MSVC)
  target_link_libraries(stowage_sim PRIVATE m)
endif()
