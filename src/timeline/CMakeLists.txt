target_sources(stowage PRIVATE deferred.c frames.c functions.c own_queue.c progress.c retirees.c wait.c)
