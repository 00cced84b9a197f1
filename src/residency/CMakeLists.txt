target_sources(stowage PRIVATE relocate.c residency.c)
