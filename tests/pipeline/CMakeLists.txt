include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)

add_library(pipeline_support STATIC fake_driver.c setting.c)
target_link_libraries(pipeline_support PUBLIC test_scratch)
stowage_shaders(pipeline_support SOURCES shaders/flat.vert shaders/flat.frag shaders/sum.comp
                shaders/empty.geom shaders/empty.tesc shaders/empty.tese)
stowage_shaders(pipeline_support SPV SOURCES shaders/sum.comp)

foreach(name background cache_file cache_path failure shader state)
  stowage_test(${name} LIBRARIES pipeline_support)
endforeach()
stowage_test(sim LIBRARIES pipeline_support stowage_sim)
stowage_test(portable LIBRARIES test_fixture)
stowage_shaders(pipeline_portable_test SOURCES shaders/sum.comp)
target_compile_definitions(pipeline_portable_test PRIVATE SCRATCH_DIR="${CMAKE_CURRENT_BINARY_DIR}")
stowage_test(chains LIBRARIES test_fixture)
stowage_shaders(pipeline_chains_test SOURCES shaders/flat.vert shaders/sum.comp)
target_compile_definitions(pipeline_chains_test PRIVATE SCRATCH_DIR="${CMAKE_CURRENT_BINARY_DIR}")
stowage_test(draw LIBRARIES pipeline_support stowage_gpu LABELS driver)
target_sources(pipeline_draw_test PRIVATE canvas.c)

# Equal hashes can be arranged only from inside.
stowage_test(state_table)
