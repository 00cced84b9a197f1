/* Stowage's own resources of every kind on a simulated device, each with a shadow of its bytes. */
#ifndef TESTS_COMPACTION_SCENE_H
#define TESTS_COMPACTION_SCENE_H

#include "compaction/world.h"

typedef enum thing_kind {
    BUFFER,
    SLICE,
    TEXTURE,
    COMPRESSED_CUBE,
    VOLUME,
    DEPTH_STENCIL_ARRAY,
    THING_KINDS
} thing_kind;

typedef struct thing {
    thing_kind kind;
    stow_buffer buffer;
    stow_image image;
    stow_image_desc shape;
    /* NULL once destroyed. For an image: aspect after aspect, each as for an upload. */
    uint8_t *shadow;
    size_t size;
    stw_atomic_u32 moves;
} thing;

enum {
    MOST_THINGS = 256
};

extern thing things[MOST_THINGS];
/* Called by the moved callback. Reset by prepare_scene. */
extern void (*on_moved)(const stow_moved *moved);

#define FOR_EACH_THING(it)                                                                         \
    for (thing * (it) = things; (it) < things + MOST_THINGS; (it)++)                               \
        if ((it)->shadow)

/* As prepare_sim and open_sim, with small blocks, no time limit and the moved callback. */
void prepare_scene(const sim_rig_desc *desc, tracking how);
void open_scene(const sim_rig_desc *desc, tracking how);
/* Checks and destroys every thing. */
void close_scene(void);

/* The seed chooses its size and bytes. */
void make_thing(thing *it, thing_kind kind, uint64_t seed, stow_upload_flags flags);
void destroy_thing(thing *it);
/* Makes so many, of every kind in turn, and destroys two in three. */
void make_sparse_scene(uint32_t count);

/* A buffer's range, or one aspect of one mip, and where its shadow is. */
typedef struct part {
    stow_buffer_region buffer;
    stow_image_region image;
    uint8_t *shadow;
    size_t size;
} part;

part part_of(const thing *it, uint64_t seed);
/* New random bytes, through an upload or a reservation. */
void rewrite(const part *where, uint64_t seed, bool reserved);
stow_readback read_back(const part *where);
/* Looks its handles up, and records a draw that reads it. */
void record_draw(VkCommandBuffer commands, const thing *it);
/* Compares all of its bytes and layouts on an idle device. */
void assert_intact(const thing *it);

/* Frames that draw every thing. A held GPU is kept `lag` submits behind. */
void draw_frames(uint32_t count, uint32_t lag);
/* Lets everything so far complete. */
void finish_work(void);

#endif
