target_sources(stowage PRIVATE
  census.c
  completion.c
  fire.c
  json_writer.c
  margins.c
  observer.c
  quarantine.c
  readout.c
  snapshot.c
  structures.c
  tenancies.c
  trace.c
)
