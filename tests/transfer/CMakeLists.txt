add_library(transfer_support STATIC model.c pieces.c shadow.c shorthand.c subject.c two_queues.c)
target_link_libraries(transfer_support PUBLIC test_fixture)

foreach(name calls cost failure flush growth kernel layouts long_jobs model queues runs side staging
             thread)
  stowage_test(${name} LIBRARIES transfer_support)
endforeach()

foreach(name barriers loaders readback_pieces semaphores streaming unflushed)
  stowage_test(${name} LIBRARIES test_fixture)
endforeach()

stowage_test(host_copy LIBRARIES compaction_models)

stowage_test(gpu LIBRARIES transfer_support stowage_gpu LABELS driver)
stowage_test(present LIBRARIES test_fixture stowage_gpu LABELS driver)
