target_sources(stowage PRIVATE
  binding.c
  compact.c
  frame.c
  heap.c
  swapchain.c
  thread_writers.c
)
