target_sources(stowage PRIVATE
  linear.c
  pack.c
  ranges.c
  skyline.c
  slab.c
  tlsf.c
)
