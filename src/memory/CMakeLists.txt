target_sources(stowage PRIVATE
  allocate.c arena.c bind.c block.c budget.c cache.c context.c device.c external.c
  fallback.c growth.c label.c lane.c
  mapped.c placement.c pool.c request.c slice.c stats.c types.c upkeep.c)
