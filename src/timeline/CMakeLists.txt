target_sources(stowage PRIVATE
  deferred.c
  frames.c
  own_queue.c
  progress.c
  retirees.c
  wait.c
)
