stowage_test(misuse LIBRARIES engine_on_sim)
stowage_test(structures LIBRARIES engine_on_sim)
stowage_test(trace LIBRARIES engine_on_sim)
stowage_test(gpu LIBRARIES engine_on_gpu LABELS driver)
