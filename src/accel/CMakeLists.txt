target_sources(stowage PRIVATE
  builds.c
  copies.c
  geometry.c
  jobs.c
  module.c
  recording.c
  scratch.c
  storage.c
  structure.c
  top_level.c
)
