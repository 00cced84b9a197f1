target_sources(stowage PRIVATE
  capacity.c
  mesh.c
  module.c
  places.c
  sweep.c
  upkeep.c
)
