target_sources(stowage PRIVATE binding.c frame.c heap.c)
