add_library(transfer_engine STATIC engine.c model.c pieces.c shadow.c subject.c)
target_link_libraries(transfer_engine PUBLIC test_sim_rig)

foreach(name calls cost failure flush growth kernel layouts model queues runs staging thread)
  stowage_test(${name} LIBRARIES transfer_engine)
endforeach()

foreach(name barriers semaphores side)
  stowage_test(${name} LIBRARIES engine_on_sim)
endforeach()

stowage_test(gpu LIBRARIES transfer_engine stowage_gpu LABELS driver)
stowage_test(present LIBRARIES engine_parts stowage_gpu LABELS driver)
