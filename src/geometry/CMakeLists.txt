target_sources(stowage PRIVATE
  capacity.c
  held.c
  mesh.c
  module.c
  places.c
  sweep.c
  upkeep.c
)
