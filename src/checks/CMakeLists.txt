target_sources(stowage PRIVATE completion.c margins.c observer.c quarantine.c structures.c trace.c)
