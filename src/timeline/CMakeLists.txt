target_sources(stowage PRIVATE
  defer.c
  deletion.c
  fences.c
  frames.c
  gpu_waits.c
  module.c
  own_queue.c
  pool_contents.c
  progress.c
  queues.c
  wait.c
)
