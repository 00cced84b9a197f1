target_sources(stowage PRIVATE
  capabilities.c
  chain.c
  create_chain.c
  declarations.c
  device.c
  format.c
  functions.c
  names.c
  usage.c
)
