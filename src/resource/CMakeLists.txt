target_sources(stowage PRIVATE buffer.c image.c image_body.c room.c sampler.c texture.c view.c)
