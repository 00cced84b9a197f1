add_library(stowage_sim STATIC
  barriers.c binding.c buffer_commands.c command_buffers.c control.c descriptors.c device.c
  dispatch.c draws.c external.c formats.c handles.c hazards.c image_commands.c image_shape.c
  mapping.c memory.c objects.c profile.c profile_json.c properties.c queues.c regions.c
  resources.c signals.c spans.c stages.c submit.c texels.c)
add_library(stowage::sim ALIAS stowage_sim)
target_include_directories(stowage_sim PUBLIC include ${PROJECT_SOURCE_DIR}/include)
target_include_directories(stowage_sim SYSTEM PUBLIC ${STOWAGE_VULKAN_INCLUDE_DIR})
target_link_libraries(stowage_sim PRIVATE stowage_base PkgConfig::JANSSON)
if(NOT MSVC)
  target_link_libraries(stowage_sim PRIVATE m)
endif()
