target_sources(stowage PRIVATE
  linear.c
  ranges.c
  slab.c
  tlsf.c
)
