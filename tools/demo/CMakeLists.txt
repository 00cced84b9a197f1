include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)

add_library(stowage_demo STATIC bloom.c engine.c flight.c folder.c jobs.c landscape.c layout.c models.c
                                paint.c renderer.c scene.c shape.c stage.c stb_write.c texture.c
                                targets.c world.c)
target_include_directories(stowage_demo SYSTEM PRIVATE ${STOWAGE_STB_INCLUDE_DIR})
target_link_libraries(stowage_demo PUBLIC stowage_cli_common
                                   PRIVATE stowage_report stowage::texture_files $<$<BOOL:${UNIX}>:m>)
stowage_shaders(stowage_demo SOURCES
  shaders/bloom_down.frag shaders/bloom_up.frag
  shaders/finish.frag shaders/leaf_shadow.frag shaders/leaf_shadow_bindless.frag shaders/screen.vert
  shaders/sky.frag shaders/surface.frag shaders/surface.vert shaders/surface_bindless.frag
  shaders/surface_by_address.vert shaders/water.frag shaders/water.vert)

target_sources(stowage_cli PRIVATE ../cli/demo_command.c)
target_link_libraries(stowage_cli PRIVATE stowage_demo)
