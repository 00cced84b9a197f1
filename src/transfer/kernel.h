/* The compute kernel that copies many small pieces in one dispatch; see copy.comp and patch.comp.
 *
 * A GPU takes microseconds for each region of a copy command, however small. The kernel's pipeline
 * takes milliseconds to make, so it is made on a thread once flushes show a need for it, or in
 * stow_prepare. Until then, and wherever it cannot be had, copy commands do the work. */
#ifndef STW_TRANSFER_KERNEL_H
#define STW_TRANSFER_KERNEL_H

#include "base/array.h"
#include "base/thread.h"
#include "transfer/op.h"

/* An entry of the kernel's table. For a patch, the last two are its corner and extent. */
typedef struct stw_piece {
    uint32_t source;
    uint32_t target;
    uint32_t size;
} stw_piece;

enum {
    /* Longer pieces are cut up, so that no workgroup takes much longer than the others. */
    STW_LONGEST_ENTRY = 2048,
    /* A longer piece is worth a region of a copy command. */
    STW_LONGEST_PIECE = 32768,
    /* What one vkCmdUpdateBuffer can write. */
    STW_TABLE_SIZE = 65536,
    STW_TABLE_ENTRIES = STW_TABLE_SIZE / sizeof(stw_piece),
    /* A patch is one workgroup's, so a larger one would keep the others waiting. */
    STW_MOST_PATCH_TEXELS = 64 * 64,
    /* The table, the source and the target. */
    STW_KERNEL_BINDINGS = 3
};

/* What a dispatch writes. A storage image's format is part of the shader. These two formats pass
 * through a shader's floats unchanged, which sRGB and floating-point ones need not. */
typedef enum stw_kernel_variant {
    STW_KERNEL_FOR_BUFFERS,
    STW_KERNEL_FOR_RGBA8,
    STW_KERNEL_FOR_R8,
    STW_KERNEL_VARIANTS
} stw_kernel_variant;

typedef struct stw_kernel_pipeline {
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    /* Null if the device cannot have it. */
    VkPipeline handle;
} stw_kernel_pipeline;

typedef enum stw_kernel_state {
    STW_KERNEL_UNWANTED,
    STW_KERNEL_WANTED,
    STW_KERNEL_COMING,
    STW_KERNEL_READY,
    STW_KERNEL_UNAVAILABLE
} stw_kernel_state;

/* The pieces that a recording has gathered for one dispatch, the table made from them, and the
 * table of patches. */
typedef struct stw_kernel_scratch {
    stw_piece pieces[STW_TABLE_ENTRIES];

    stw_piece entries[STW_TABLE_ENTRIES];
    stw_piece patches[STW_TABLE_ENTRIES];
} stw_kernel_scratch;

typedef struct stw_kernel {
    /* A stw_kernel_state. Whoever sets COMING owns the fields below until the next state. */
    stw_atomic_u32 state;
    stw_thread builder;
    bool has_builder;
    stw_kernel_pipeline pipelines[STW_KERNEL_VARIANTS];
    /* The command buffer carries each dispatch's table and writes it here, so that a flush needs no
     * memory of its own. */
    VkBuffer table;
    stow_allocation table_memory;
    /* Under the main stream's flush lock. */
    stw_kernel_scratch *scratch;
} stw_kernel;

/* STW_KERNEL_VARIANTS for a format that has none. */
static inline stw_kernel_variant stw_kernel_variant_of(VkFormat format)
{
    switch (format) {
    case VK_FORMAT_R8G8B8A8_UNORM: return STW_KERNEL_FOR_RGBA8;
    case VK_FORMAT_R8_UNORM: return STW_KERNEL_FOR_R8;
    default: return STW_KERNEL_VARIANTS;
    }
}

static inline VkDescriptorType stw_kernel_binding_type(stw_kernel_variant variant, uint32_t binding)
{
    const bool is_image = variant != STW_KERNEL_FOR_BUFFERS && binding == STW_KERNEL_BINDINGS - 1;
    return is_image ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

/* Pieces that start within this many bytes of each other fit one descriptor. A power of two. */
static inline VkDeviceSize stw_kernel_window_size(const stw_device *device)
{
    const uint32_t range = (uint32_t)stw_max(device->limits.maxStorageBufferRange, 2);
    return (VkDeviceSize)1 << (stw_highest_bit(range) - 1);
}

static inline size_t stw_count_entries(VkDeviceSize size)
{
    return (size_t)((size + STW_LONGEST_ENTRY - 1) / STW_LONGEST_ENTRY);
}

/* Writes a piece's entries, and returns their end. */
static inline stw_piece *stw_write_entries(stw_piece *entries, stw_piece piece)
{
    for (uint32_t done = 0; done < piece.size; done += STW_LONGEST_ENTRY)
        *entries++ = (stw_piece){piece.source + done, piece.target + done,
                                 (uint32_t)stw_min(piece.size - done, STW_LONGEST_ENTRY)};
    return entries;
}

/* Notes that a flush has recorded so many regions that the kernel would have taken. */
void stw_note_missed_pieces(stow_context *context, size_t count);
/* Starts making the kernel if it is wanted. No lock is held. */
void stw_tend_kernel(stow_context *context);
void stw_kernel_destroy(stow_context *context);

#endif
