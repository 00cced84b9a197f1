/* The allocator, as the modules above it see it. Any thread may call these, and holds none of the
 * allocator's locks. An allocation may run the reclaimers in context.h, so hold no lock that one of
 * them takes. */
#ifndef STW_MEMORY_MEMORY_H
#define STW_MEMORY_MEMORY_H

#include "budget/budget.h"

/* stw_memory_destroy follows, even after a failure. */
stow_result stw_memory_create(stow_context *context, const stow_desc *desc);
/* Names and frees what the caller has leaked. */
void stw_memory_destroy(stow_context *context);

/* ---- Allocating ---- */

/* What one of Stowage's own requests adds to a public one. All zero is a public request. */
typedef struct stw_purpose {
    stw_intent intent;
    /* With STOW_ALLOCATION_MOVABLE: it is Stowage that moves it, and not the caller. */
    bool library_moves;
    /* The caller's commands may write it. */
    bool gpu_writes;
    /* What a shrink replaces. Give it to stw_mark_pending once the shrink has succeeded. */
    stow_allocation replaces;
    /* For a buffer or image: a power of two that its offset is a multiple of too, or zero. */
    VkDeviceSize alignment;
    /* A block that is made for it should be at least this large, as more of its kind are coming. */
    VkDeviceSize least_growth;
} stw_purpose;

/* The public calls, with a purpose. They leave unknown flags for stw_check_allocation_flags to
 * refuse. Where the intent does not report a refusal, that is STOW_ERROR_NO_SPACE. */
stow_result stw_allocate(stow_context *context, const VkMemoryRequirements *requirements,
                         const stow_allocation_desc *desc, stw_purpose purpose,
                         stow_allocation_info *info);
stow_result stw_allocate_for_buffer(stow_context *context, VkBuffer buffer,
                                    const stow_allocation_desc *desc, stw_purpose purpose,
                                    stow_allocation_info *info);
stow_result stw_allocate_for_image(stow_context *context, VkImage image,
                                   const stow_allocation_desc *desc, stw_purpose purpose,
                                   stow_allocation_info *info);
stow_result stw_allocate_slice(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                               const stow_allocation_desc *desc, const stw_purpose *purpose,
                               stow_allocation_info *info);

stow_result stw_check_allocation_flags(stow_context *context, stow_allocation_flags flags);

/* ---- Binding ---- */

/* What the driver and the importer have to say of a request, beyond its size. */
typedef struct stw_resource_info {
    /* At most one; named to the driver if the memory turns out dedicated. */
    VkBuffer buffer;
    VkImage image;
    /* Dedication that the driver asks for. */
    stow_allocation_flags flags;
    /* Overrides the descriptor's, unless unknown. */
    stow_tiling tiling;
    /* An import struct for VkMemoryAllocateInfo's chain, whose pNext is ours to set. */
    void *import;
    /* Set to -1 when the driver takes the descriptor. */
    int *imported_fd;
    /* Dedicated memory that the driver has given already. Set to null when a block takes it. */
    VkDeviceMemory *adopted_memory;
    stw_purpose purpose;
    /* The allocator's own: the slot of the request's group, counting from one. */
    uint32_t group_slot;
    /* The allocator's own: stw_category_settle will charge the request to its category. */
    bool admitted;
} stw_resource_info;

/* Asks the driver about the buffer or image, and adds its wishes to the flags. */
VkMemoryRequirements stw_requirements_of(const stw_device *device, stw_resource_info *resource);
/* Allocates for these requirements, and binds the buffer or image if there is one and `desc`
 * allows.
 */
stow_result stw_allocate_and_bind(stow_context *context, const VkMemoryRequirements *requirements,
                                  const stow_allocation_desc *desc,
                                  const stw_resource_info *resource, stow_allocation_info *info);
bool stw_suits_place(const VkMemoryRequirements *needed, const stow_allocation_info *place);
stow_result stw_bind_memory(stow_context *context, const stw_resource_info *resource,
                            VkDeviceMemory memory, VkDeviceSize offset);

/* ---- Freeing ---- */

/* Says that the allocation has joined the deletion queue. It counts as pending in its accounts
 * until it is freed, and no planner need move it. False for a null or stale id, or one that is
 * pending already; nothing is logged. */
bool stw_mark_pending(stow_context *context, stow_allocation allocation);
/* Takes that back, for an entry that could not join after all. */
void stw_unmark_pending(stow_context *context, stow_allocation allocation);
/* For a live allocation that the caller has given up, but that Stowage keeps for an unknown time.
 * Its pool may be destroyed, yet no request may count on its room. The second makes it pending, and
 * has to come before it is deferred or freed. */
void stw_begin_lingering(stow_context *context, stow_allocation allocation);
void stw_end_lingering(stow_context *context, stow_allocation allocation);

/* Keeps a custom pool while Stowage works, unasked, for something in it that the caller may destroy
 * meanwhile. stow_pool_destroy waits for the claim to end, so no callback but the evict one may run
 * under it. A null or stale id gives a claim on nothing. */
typedef struct stw_pool_claim {
    struct stw_pool *pool;
    /* The thread's, which it gets back; see stw_count_evicting_in. */
    stw_atomic_u32 *earlier_tally;
} stw_pool_claim;

stw_pool_claim stw_claim_pool(stow_context *context, stow_pool pool);
void stw_end_pool_claim(stw_pool_claim claim);

/* stow_free for each, with one lock for each run that lies in one shard. Null ids are skipped. */
void stw_free_run(stow_context *context, const stow_allocation *allocations, size_t count);

/* ---- Moving ---- */

/* Says whose allocation it is, now that the resource is whole and may be moved. */
void stw_set_owner(stow_context *context, stow_allocation allocation, uint64_t owner,
                   bool is_image);
/* Gives `successor` the priority that has been set for `allocation`. */
void stw_pass_on_priority(stow_context *context, stow_allocation allocation,
                          stow_allocation successor);

/* ---- Asking ---- */

/* For a reclaimer: the bytes that freeing the allocation would give to the account. Zero for a
 * stale id, or one that does not count there. */
VkDeviceSize stw_bytes_in_account(stow_context *context, stow_allocation allocation,
                                  const stw_account *account);
/* Zero for a stale id too. */
VkExternalMemoryHandleTypeFlags stw_pool_export_types(stow_context *context, stow_pool pool);
/* Of these memory types, the ones that the domain allows; and the best of some that it does. */
uint32_t stw_domain_allowed_types(const stow_context *context, stow_domain domain,
                                  uint32_t type_bits);
uint32_t stw_domain_best_type(const stow_context *context, stow_domain domain, uint32_t allowed);

/* For messages. */
static inline const char *stw_name_or_unnamed(const char *name)
{
    return name ? name : "unnamed";
}

/* ---- Upkeep ---- */

/* stow_memory_tick, which after the deadline returns no second block. Zero is no deadline. */
void stw_memory_tick(stow_context *context, uint64_t deadline_ns);
/* Ages empty blocks by the clock, for a program whose frames have stopped or that has none. */
void stw_run_upkeep_if_due(stow_context *context);

#endif
