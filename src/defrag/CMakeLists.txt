target_sources(stowage PRIVATE
  candidates.c
  census.c
  compaction.c
  eviction.c
  levels.c
  packing.c
  planner.c
  ranking.c
  reclaimers.c
  residency.c
  selection.c
  step.c
)
