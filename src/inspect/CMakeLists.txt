target_sources(stowage PRIVATE census.c json_writer.c readout.c snapshot.c)
