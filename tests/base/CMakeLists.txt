stowage_test(containers)
