target_sources(stowage PRIVATE
  backpressure.c
  batch.c
  commands.c
  commit.c
  flush.c
  group_map.c
  plan.c
  readback.c
  record.c
  region.c
  reservation.c
  room.c
  staging.c
  submit.c
  upload.c
)
