stowage_test(containers)
stowage_test(file)
