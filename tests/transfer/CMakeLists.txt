add_library(transfer_engine STATIC engine.c model.c shadow.c subject.c)
target_link_libraries(transfer_engine PUBLIC test_sim_rig)

foreach(name calls cost failure flush layouts model queues staging thread)
  stowage_test(${name} LIBRARIES transfer_engine)
endforeach()

stowage_test(gpu LIBRARIES transfer_engine stowage_gpu LABELS driver)
