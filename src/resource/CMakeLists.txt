target_sources(stowage PRIVATE
  bindless.c
  buffer.c
  host_copy.c
  image.c
  image_body.c
  image_desc.c
  mips.c
  mobility.c
  room.c
  sampler.c
  texture.c
  unflushed.c
  view.c
)
