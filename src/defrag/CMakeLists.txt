target_sources(stowage PRIVATE
  candidates.c
  compaction.c
  evacuation.c
  eviction.c
  planner.c
  relocate.c
  residency.c
)
