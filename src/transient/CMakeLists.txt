target_sources(stowage PRIVATE
  barriers.c
  build.c
  cache.c
  description.c
  layout.c
  plan.c
  poison.c
  sets.c
)
