/* Memory objects, and the resources and claims that lie in them. */
#ifndef STW_SIM_MEMORY_H
#define STW_SIM_MEMORY_H

#include "device.h"
#include "formats.h"
#include "spans.h"

#define SIM_HARDWARE_BUFFER VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID

/* A copy of a memory's contents. It has no address space until first needed. */
typedef struct sim_store {
    uint8_t *bytes;
    /* What to give back; NULL where the bytes are somebody else's. */
    void *pages;
    uint64_t page_bytes;
} sim_store;

/* Where a resource lay that was destroyed before the host had seen this work on it complete. */
typedef struct sim_remains {
    uint64_t begin, end;
    sim_clock work;
} sim_remains;

typedef struct sim_memory {
    sim_object object;
    stow_sim_memory_info info;
    VkDeviceAddress address;
    /* Linear occupants, then optimal ones. */
    sim_spans occupants[2];
    /* Kept only where the host can write to images. */
    STW_ARRAY(sim_remains) remains;
    uint64_t claims;
    bool aliasing_allowed;
    VkDeviceSize map_begin;
    VkDeviceSize map_end;
    sim_store device;
    /* Non-coherent memory only: what the host sees, and what it saw at the last flush or
     * invalidation. Where the two differ, the host has written and not flushed. */
    sim_store host;
    sim_store synced;
    /* Backs `device` where it is exportable or imported, or else -1. */
    int descriptor;
    /* Backs `device` over a real device. */
    VkDeviceMemory real;
} sim_memory;

/* A claim, or the head of a resource. Its object's base is its memory. */
typedef struct sim_occupant {
    sim_object object;
    sim_span span;
    bool optimal;
    /* See stow_sim_bind_aliases. */
    bool is_alias;
} sim_occupant;

typedef struct sim_image_shape {
    VkImageType type;
    VkFormat format;
    sim_format facts;
    VkExtent3D extent;
    uint32_t levels;
    uint32_t layers;
    uint32_t samples;
} sim_image_shape;

/* A buffer or an image. */
typedef struct sim_resource {
    sim_occupant occupant;
    stow_sim_requirements requirements;
    VkFlags usage;
    VkFlags flags;
    VkExternalMemoryHandleTypeFlags external_types;
    bool concurrent;
    /* Bytes that its contents take. */
    VkDeviceSize size;
    /* What the GPU has done to it; see hazards.h. */
    sim_spans accesses;
    bool written;

    /* Images only. */
    sim_image_shape shape;
    VkFormatFeatureFlags format_features;
    VkImageLayout initial_layout;
    /* By subresource index, or NULL while all are in the initial layout. */
    VkImageLayout *layouts;
    /* Over a real device, an optimal image has real memory of its own. */
    VkDeviceMemory real_memory;
} sim_resource;

static inline bool stw_sim_is_non_coherent(const sim_memory *memory)
{
    return (memory->info.properties &
            (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)) ==
           VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
}

static inline sim_memory *stw_sim_memory_of(const sim_resource *resource)
{
    return (sim_memory *)resource->occupant.object.base;
}

static inline bool stw_sim_is_image(const sim_resource *resource)
{
    return resource->shape.levels != 0;
}

/* ---- mapping.c ---- */

/* The device's side of live memory. NULL when out of address space. */
uint8_t *stw_sim_device_bytes(stow_sim *sim, sim_memory *memory);
/* The same for a resource; NULL too if it is not wholly within live memory. */
uint8_t *stw_sim_resource_bytes(stow_sim *sim, const sim_resource *resource);
void stw_sim_release_stores(stow_sim *sim, sim_memory *memory);
/* As memmove, but leaves untouched the pages that would not change. */
void stw_sim_copy_sparsely(uint8_t *to, const uint8_t *from, uint64_t size);
/* Checks that the GPU may read these bytes of a buffer. */
bool stw_sim_check_flushed(stow_sim *sim, const sim_resource *buffer, uint64_t offset,
                           uint64_t size);

/* ---- external.c ---- */

/* Carries out the import or export, if any, that `info` asks for. */
VkResult stw_sim_share_memory(stow_sim *sim, sim_memory *memory, const VkMemoryAllocateInfo *info);

/* ---- binding.c ---- */

/* Takes a resource or claim out of its memory, if it has any. */
void stw_sim_vacate(stow_sim *sim, sim_object *occupant);

/* ---- host_copies.c ---- */

/* Before a resource is destroyed. */
void stw_sim_leave_remains(stow_sim *sim, const sim_resource *resource);

/* ---- hazards.c ---- */

/* The executed work that has touched [begin, end) of a resource, in the units of stw_sim_access. */
sim_clock stw_sim_work_on(const sim_resource *resource, uint64_t begin, uint64_t end);
void stw_sim_forget_accesses(stow_sim *sim, sim_resource *resource, uint64_t begin, uint64_t end);
/* Checks the GPU's writes to buffers in [begin, end) of a memory. Unless the host is `certain` to
 * read them all, it is enough that some have been made visible. */
void stw_sim_check_host_read(stow_sim *sim, const sim_memory *memory, uint64_t begin, uint64_t end,
                             bool certain);

/* ---- image_shape.c ---- */

VkExtent3D stw_sim_level_extent(const sim_image_shape *shape, uint32_t level);
/* Where a subresource lies within its image. Rows are packed; `size` has no padding. */
VkSubresourceLayout stw_sim_subresource_layout(const sim_image_shape *shape,
                                               VkImageSubresource subresource);
VkDeviceSize stw_sim_image_size(const sim_image_shape *shape);
/* Subresources are numbered by aspect, then level, then layer. */
uint32_t stw_sim_subresource_count(const sim_image_shape *shape);
uint32_t stw_sim_subresource_index(const sim_image_shape *shape, VkImageSubresource subresource);
bool stw_sim_has_subresource(const sim_image_shape *shape, VkImageSubresource subresource);

#endif
