stowage_test(linear)
stowage_test(pack)
stowage_test(ranges)
stowage_test(tlsf)
