add_library(stowage_sim STATIC
  accels.c barriers.c binding.c buffer_commands.c command_buffers.c control.c descriptors.c device.c
  dispatch.c draws.c external.c formats.c handles.c hazards.c host_copies.c image_commands.c
  image_shape.c kernel.c mapping.c memory.c objects.c profile.c properties.c queues.c regions.c
  resources.c signals.c spans.c stages.c submit.c texels.c)
add_library(stowage::sim ALIAS stowage_sim)
target_include_directories(stowage_sim PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(stowage_sim PUBLIC stowage_headers
                      PRIVATE $<BUILD_INTERFACE:stowage_base> Threads::Threads $<$<BOOL:${UNIX}>:m>)
if(STOWAGE_SIM_JSON)
  target_sources(stowage_sim PRIVATE profile_json.c profile_vulkaninfo.c)
  target_link_libraries(stowage_sim PRIVATE $<BUILD_INTERFACE:PkgConfig::JANSSON>)
endif()
