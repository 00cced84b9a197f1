/* Copies of the pNext chains that callers give for buffers, images, views, samplers and pipelines.
 *
 * A chain does not tell how large its structs are or what they point to, so only structs of known
 * types can be copied or compared. */
#ifndef STW_VULKAN_CREATE_CHAIN_H
#define STW_VULKAN_CREATE_CHAIN_H

#include <stowage/context.h>

/* The create-infos that a struct can extend. */
typedef enum stw_extends_bits {
    STW_EXTENDS_BUFFER = 1 << 0,
    STW_EXTENDS_IMAGE = 1 << 1,
    STW_EXTENDS_VIEW = 1 << 2,
    STW_EXTENDS_SAMPLER = 1 << 3,
    STW_EXTENDS_STAGE = 1 << 4,
    STW_EXTENDS_COMPUTE = 1 << 5,
    /* A graphics pipeline's own create-info, and then those of its states. */
    STW_EXTENDS_GRAPHICS = 1 << 6,
    STW_EXTENDS_VERTEX_INPUT = 1 << 7,
    STW_EXTENDS_TESSELLATION = 1 << 8,
    STW_EXTENDS_VIEWPORT = 1 << 9,
    STW_EXTENDS_RASTERIZATION = 1 << 10,
    STW_EXTENDS_MULTISAMPLE = 1 << 11,
    STW_EXTENDS_BLEND = 1 << 12,
    STW_EXTENDS_GRAPHICS_OR_STATE = 2 * STW_EXTENDS_BLEND - STW_EXTENDS_GRAPHICS
} stw_extends_bits;

#define STW_MAX_CHAIN_SIZE 1024U

/* A chain as a string of bytes: its structs in a fixed order, each followed by its arrays, with no
 * pointers and with zeros for padding. Chains that say the same have the same bytes. */
typedef struct stw_flat_chain {
    /* A multiple of 8. Zero for an empty chain. */
    uint32_t size;
    /* The original also has structs of unknown types, which are left out. */
    bool incomplete;
    uint64_t bytes[STW_MAX_CHAIN_SIZE / sizeof(uint64_t)];
} stw_flat_chain;

stow_result stw_flatten_structs(const stow_host *host, const void *next, stw_extends_bits extends,
                                stw_flat_chain *flat);

/* Copies a descriptor's `next`, whose structs must extend one of `extends`. Unknown ones are
 * refused, except for buffers and images, which are never looked up by their chains. It is inline
 * for the empty chain of most lookups. */
static inline stow_result stw_flatten_chain(const stow_host *host, const void *next,
                                            stw_extends_bits extends, stw_flat_chain *flat)
{
    flat->size = 0;
    flat->incomplete = false;
    return next ? stw_flatten_structs(host, next, extends, flat) : STOW_OK;
}

/* The pNext of a create-info, and which kind it is. */
typedef struct stw_chain_head {
    stw_extends_bits extends;
    const void **next;
} stw_chain_head;

/* Puts each struct of a flat chain in front of the chain of the create-info that it extends, which
 * must be among `heads`. `bytes` are then no longer flat, and must stay where they are. */
void stw_link_chains(void *bytes, size_t size, const stw_chain_head *heads, size_t head_count);

#endif
