/* A texture, painted or from a file, whose top mips come and go. */
#ifndef TOOLS_DEMO_TEXTURE_H
#define TOOLS_DEMO_TEXTURE_H

#include "demo/jobs.h"
#include "demo/paint.h"

/* Distance is counted in mips to do without. This is that of a texture that nothing uses. */
#define TEXTURE_UNUSED 3U

/* Must stay in place while it has an image. Unless said otherwise, for the main thread. */
typedef struct demo_texture {
    /* A file if this is set, and otherwise the recipe, under its label. */
    char *path;
    demo_recipe recipe;
    demo_label label;
    /* Null if a file was of no use. */
    stow_image image;
    uint32_t mip_count;
    /* The mip that distance zero asks for. */
    uint32_t finest_mip;
    uint32_t first_mip;
    /* The least that its users have asked for since texture_stream. */
    uint32_t distance;

    /* What a worker is bringing in. */
    struct {
        bool pending;
        uint32_t distance;
        demo_painting painting;
        stow_image image;
    } incoming;
    /* Its region has gone, and a worker may be destroying it. */
    bool abandoned;

    /* Made when first drawn, and again after each change of handles. */
    VkDescriptorSet set;
} demo_texture;

/* These two are for workers. */
void texture_create(demo_engine *engine, demo_texture *texture, uint32_t distance);
void texture_destroy(demo_engine *engine, demo_texture *texture);

/* Has a worker read its file, with as few mips as an unused texture keeps. */
void texture_post_file(demo_jobs *jobs, demo_texture *texture);

/* Drops mips now, or posts a job to add them, as its distance asks. */
void texture_stream(demo_jobs *jobs, demo_texture *texture, uint32_t due_frame,
                    demo_result *result);

/* Without a bindless table: its own set, or null after a failure. */
VkDescriptorSet texture_set(demo_engine *engine, demo_texture *texture,
                            VkDescriptorSetLayout layout);
/* Retires that set. */
void texture_forget_set(demo_engine *engine, demo_texture *texture);
/* For stow_desc::moved, with the engine as `user`. */
void texture_on_moved(void *user, const stow_moved *moved);

#endif
