target_sources(stowage PRIVATE
  allocate.c arena.c bind.c block.c budget.c cache.c caps.c context.c device.c external.c fallback.c
  group.c growth.c guard.c
  intent.c label.c lane.c mapped.c placement.c pool.c pressure.c request.c slice.c
  stats.c types.c upkeep.c)

# The planning of moves.
target_sources(stowage PRIVATE
  candidates.c compaction.c eviction.c movement.c planner.c sealing.c twin.c)
