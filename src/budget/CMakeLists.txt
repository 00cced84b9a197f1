target_sources(stowage PRIVATE account.c heaps.c reclaim.c waits.c)
