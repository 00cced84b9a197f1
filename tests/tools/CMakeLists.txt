stowage_test(gpu LIBRARIES stowage_gpu LABELS driver)
