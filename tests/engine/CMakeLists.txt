add_library(engine_parts STATIC parts.c)
target_link_libraries(engine_parts PUBLIC test_support)
add_library(engine_on_sim STATIC on_sim.c)
target_link_libraries(engine_on_sim PUBLIC engine_parts test_sim_rig)
add_library(engine_on_gpu STATIC on_gpu.c)
target_link_libraries(engine_on_gpu PUBLIC engine_parts stowage_gpu)

add_library(engine_loop STATIC loop.c)
target_link_libraries(engine_loop PUBLIC engine_parts)

stowage_test(sim LIBRARIES engine_loop engine_on_sim)
stowage_test(gpu LIBRARIES engine_loop engine_on_gpu LABELS driver)
stowage_test(limits LIBRARIES engine_on_sim)
stowage_test(strain LIBRARIES engine_on_sim)
