/* One allocation or resource, with a shadow copy of its bytes. It belongs to one thread. */
#ifndef TESTS_SOAK_ITEM_H
#define TESTS_SOAK_ITEM_H

#include "soak/episode.h"

enum {
    MOST_MIPS = 8,
    MOST_LAYERS = 6
};

typedef enum item_kind {
    NOTHING,
    /* The caller's own: bare memory, a slice, and a VkBuffer. */
    RAW,
    RAW_SLICE,
    OWN_BUFFER,
    /* Stowage's resources. */
    BUFFER,
    SLICE,
    TEXTURE,
    TARGET,
    IMAGE,
    /* The caller's own VkImage. */
    OWN_IMAGE,
    KINDS
} item_kind;

typedef enum texel_kind {
    BYTE_CHANNELS,
    WORD_CHANNELS,
    DEPTH,
    COMPRESSED
} texel_kind;

/* The soak's own facts about a format, by which Stowage's are judged. */
typedef struct texel_format {
    VkFormat format;
    texel_kind kind;
    uint32_t block_size;
    uint32_t block_width;
    uint32_t block_height;
} texel_format;

typedef struct item {
    item_kind kind;
    /* Tells it from earlier items in the same place. */
    uint64_t serial;
    stow_allocation_info memory;
    /* Where in `memory` the caller's own buffer or image is bound. */
    VkDeviceSize inset;
    const char *name;
    void *user_data;
    stow_buffer buffer;
    stow_image image;
    uint64_t claim;
    bool host_visible;
    bool in_own_pool;
    /* By all the queue families. */
    bool shared;
    /* It names the main queue, so no other uses it. */
    bool main_only;
    /* Its usage allows that. */
    bool gpu_writes;

    bool exportable;
    bool in_export_pool;
    /* What an import must not outlive: a range of a shared block, or host memory. */
    stow_allocation exporter;
    void *host_memory;

    /* As last looked up. The moved callback sets the flag, from another thread. */
    VkDescriptorBufferInfo place;
    VkDeviceAddress address;
    uint32_t address_index;
    /* The bindless index of a view of its first layer. */
    uint32_t view_index;
    VkImage image_handle;
    VkImageView view;
    stw_atomic_u32 *moved;

    /* These describe an image's whole chain of mips. */
    const texel_format *format;
    uint32_t width;
    uint32_t height;
    uint32_t layers;
    /* The layers are its depth, and halve from mip to mip. */
    bool volume;
    uint32_t mips;
    uint32_t first_mip;
    /* After all that has been asked for. Stowage's images have one layout throughout. */
    uint8_t layouts[MOST_MIPS][MOST_LAYERS];
    /* Bindless sets up to this frame's may show an earlier layout. */
    uint64_t relaid_in_frame;
    /* The side queue's family has released it, and the main one has yet to acquire it. */
    bool away;

    /* For an image, mip after mip, each with all its layers. */
    uint8_t *shadow;
    uint32_t size;
    bool known;
    /* Of its latest write and readback. */
    stow_ticket ticket;
    stow_ticket read_ticket;
    /* A write before this frame's flush would overtake a read. */
    uint64_t read_by_frame;
    /* The readback waits behind a background upload, for no flush in particular. */
    bool read_is_late;
    /* The caller's buffer has a background upload, which later transfers would not wait for. */
    bool in_background;
    /* The latest frames that changed it, that used it on the side queue, and that used it at all.
     */
    uint64_t changed_by_frame;
    uint64_t side_frame;
    stow_point last_use;
} item;

static inline bool is_image(const item *subject)
{
    return subject->kind >= TEXTURE;
}

static inline bool is_resource(const item *subject)
{
    return subject->kind >= BUFFER && subject->kind != OWN_IMAGE;
}

const char *kind_name(item_kind kind);

/* Gives it a new shadow, with contents unknown. */
void make_shadow(item *subject, uint32_t size);
/* Fails the run on a difference, unless the device is lost. */
void compare_bytes(const char *how, item_kind kind, const uint8_t *found, const uint8_t *expected,
                   size_t size);

/* Fetches a resource's handles and ticket. */
void look_up(item *subject);
/* Whether a transfer asked for now would come after all that frames have been given to do to it. */
bool is_settled(item *subject);
/* Whether it would also come after every read that has been asked for. */
bool is_unread(item *subject);
/* Both, and the main queue has it. */
bool may_write(item *subject);
/* Whether the GPU is done with it. */
bool is_idle(item *subject);

#endif
