target_sources(stowage PRIVATE format.c)
