target_sources(stowage PRIVATE
  addresses.c
  bindless.c
  buffer.c
  chains.c
  host_access.c
  host_copy.c
  image.c
  image_body.c
  image_desc.c
  mobility.c
  module.c
  move.c
  reshape.c
  sampler.c
  texture.c
  view.c
)
