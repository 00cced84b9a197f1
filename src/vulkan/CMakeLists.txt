target_sources(stowage PRIVATE
  device.c
  format.c
  functions.c
  names.c
)
