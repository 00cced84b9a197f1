target_sources(stowage PRIVATE
  backpressure.c commands.c commit.c flush.c format.c interval_set.c plan.c readback.c record.c
  region.c reservation.c room.c staging.c upload.c)
