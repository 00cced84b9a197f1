target_sources(stowage PRIVATE
  barrier.c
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
