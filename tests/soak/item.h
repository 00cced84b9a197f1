/* One allocation or resource, with a shadow copy of its bytes. It belongs to one thread. */
#ifndef TESTS_SOAK_ITEM_H
#define TESTS_SOAK_ITEM_H

#include "soak/episode.h"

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
    KINDS
} item_kind;

typedef struct item {
    item_kind kind;
    /* Tells it from earlier items in the same place. */
    uint64_t serial;
    stow_allocation_info memory;
    stow_buffer buffer;
    stow_image image;
    uint64_t claim;
    bool host_visible;
    bool in_own_pool;

    /* As last looked up. The moved callback sets the flag, from another thread. */
    VkDescriptorBufferInfo place;
    VkImage image_handle;
    VkImageView view;
    stw_atomic_u32 *moved;

    /* An image has a byte for each channel. These describe its whole chain of mips. */
    uint32_t channels;
    uint32_t width;
    uint32_t height;
    uint32_t layers;
    uint32_t mips;
    uint32_t first_mip;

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
} item;

/* Bytes of a buffer; or a box in one layer of an image; or all of either. */
typedef struct patch {
    bool whole;
    /* Of its first byte in the shadow. */
    uint32_t offset;
    uint32_t size;
    uint32_t mip;
    uint32_t layer;
    uint32_t x;
    uint32_t y;
    uint32_t width;
    uint32_t height;
} patch;

static inline bool is_image(const item *subject)
{
    return subject->kind >= TEXTURE;
}

static inline bool is_resource(const item *subject)
{
    return subject->kind >= BUFFER;
}

const char *kind_name(item_kind kind);

/* Where a mip starts in the shadow. */
uint32_t mip_offset(const item *subject, uint32_t mip);
/* Gives it a new shadow, with contents unknown. */
void make_shadow(item *subject, uint32_t size);

patch whole_patch(const item *subject);
/* `unit` divides a buffer's offset and size, which may make it empty. */
patch some_patch(const item *subject, uint32_t unit);
patch some_layer(const item *subject);
stow_buffer_region buffer_region(const item *subject, const patch *part);
stow_image_region image_region(const item *subject, const patch *part);

/* `packed` is laid out as for an upload. */
void write_shadow(item *subject, const patch *part, const uint8_t *packed);
void read_shadow(const item *subject, const patch *part, uint8_t *packed);
/* Fails the run on a difference, unless the device is lost. */
void compare_bytes(const char *how, item_kind kind, const uint8_t *found, const uint8_t *expected,
                   size_t size);

/* Fetches a resource's handles and ticket. */
void look_up(item *subject);
/* Whether a transfer asked for now would come after every read that has been asked for. */
bool may_write(item *subject);
/* Whether the GPU is done with it. */
bool is_idle(item *subject);

#endif
