#include "blocks.h"

#include "allocator.h"

/* 256 MiB in a 32-bit process, and no limit that matters in a 64-bit one. */
#define MOST_IDLE_BYTES ((uint64_t)SIZE_MAX / 16 + 1)

/* It lasts until its block goes back to the driver. */
typedef struct stw_vma_mapping {
    VkDeviceMemory memory;
    VkDeviceSize size;
    /* NULL while the block is not mapped. */
    char *address;
    /* The records in the block that have STW_VMA_HOLDS_MAPPING. */
    size_t holders;
} mapping;

void stw_vma_blocks_init(stw_vma_blocks *blocks)
{
    for (size_t at = 0; at < STW_COUNT_OF(blocks->stripes); at++)
        stw_mutex_init(&blocks->stripes[at].lock);
}

void stw_vma_blocks_release(stw_vma_blocks *blocks, const stow_host *host)
{
    for (size_t at = 0; at < STW_COUNT_OF(blocks->stripes); at++) {
        stw_vma_stripe *stripe = &blocks->stripes[at];
        stw_map_release(&stripe->sizes, host);
        stw_map_release(&stripe->mappings, host);
        for (size_t type = 0; type < STW_VMA_HANDLE_TYPES; type++)
            stw_map_release(&stripe->win32_handles[type], host);
        stw_mutex_destroy(&stripe->lock);
    }
}

static stw_vma_stripe *stripe_of(VmaAllocator allocator, VkDeviceMemory memory)
{
    /* Fibonacci hashing, since handles are often addresses whose low bits are all alike. */
    const uint64_t hash = STW_VMA_KEY(memory) * UINT64_C(0x9E3779B97F4A7C15);
    return &allocator->blocks.stripes[hash >> (64 - STW_VMA_STRIPE_BITS)];
}

stw_vma_stripe *stw_vma_lock_block(VmaAllocator allocator, VkDeviceMemory memory)
{
    stw_vma_stripe *stripe = stripe_of(allocator, memory);
    stw_mutex_lock(&stripe->lock);
    return stripe;
}

static VkDeviceSize size_in(const stw_vma_stripe *stripe, VkDeviceMemory memory)
{
    const uint64_t *size = stw_map_find(&stripe->sizes, STW_VMA_KEY(memory));
    return size ? *size : 0;
}

static inline mapping *mapping_in(stw_vma_stripe *stripe, VkDeviceMemory memory)
{
    if (!stripe->latest || stripe->latest->memory != memory) {
        const uint64_t *found = stw_map_find(&stripe->mappings, STW_VMA_KEY(memory));
        stripe->latest = found ? (mapping *)(uintptr_t)*found : NULL;
    }
    return stripe->latest;
}

static bool is_idle(const mapping *of)
{
    return of && of->address && !of->holders;
}

/* Counts a mapping of a locked stripe as idle, with a `sign` of 1, or no longer, with -1. */
static void count_as_idle(stw_vma_stripe *stripe, const mapping *of, int sign)
{
    const uint64_t change = (uint64_t)(int64_t)sign * of->size;
    stw_store(&stripe->idle_bytes, stw_load(&stripe->idle_bytes) + change);
}

static uint64_t idle_mapped_bytes(const stw_vma_blocks *blocks)
{
    uint64_t bytes = 0;
    for (size_t at = 0; at < STW_COUNT_OF(blocks->stripes); at++)
        bytes += stw_load(&blocks->stripes[at].idle_bytes);
    return bytes;
}

void stw_vma_block_taken(void *user, VkDeviceMemory memory, uint32_t type, VkDeviceSize size)
{
    VmaAllocator allocator = user;
    stw_vma_stripe *stripe = stw_vma_lock_block(allocator, memory);
    stw_map_put(&stripe->sizes, stw_vma_host_of(allocator), STW_VMA_KEY(memory), size);
    stw_mutex_unlock(&stripe->lock);
    stw_fetch_add(&allocator->blocks.count, 1);
    stw_fetch_add(&allocator->blocks.bytes, size);
    if (allocator->callbacks.pfnAllocate)
        allocator->callbacks.pfnAllocate(allocator, type, memory, size,
                                         allocator->callbacks.pUserData);
    if (allocator->block_taken)
        allocator->block_taken(allocator->block_user, memory, type, size);
}

/* vkFreeMemory, which comes next, ends any mapping. */
void stw_vma_block_returned(void *user, VkDeviceMemory memory, uint32_t type, VkDeviceSize size)
{
    VmaAllocator allocator = user;
    if (allocator->block_returned)
        allocator->block_returned(allocator->block_user, memory, type, size);
    if (allocator->callbacks.pfnFree)
        allocator->callbacks.pfnFree(allocator, type, memory, size, allocator->callbacks.pUserData);
    stw_fetch_sub(&allocator->blocks.count, 1);
    stw_fetch_sub(&allocator->blocks.bytes, size);

    stw_vma_stripe *stripe = stw_vma_lock_block(allocator, memory);
    stw_map_remove(&stripe->sizes, STW_VMA_KEY(memory));
    stw_spinlock_lock(&stripe->mapping_lock);
    mapping *ended = mapping_in(stripe, memory);
    if (is_idle(ended))
        count_as_idle(stripe, ended, -1);
    stw_map_remove(&stripe->mappings, STW_VMA_KEY(memory));
    stripe->latest = NULL;
    stw_spinlock_unlock(&stripe->mapping_lock);
#if VMA_EXTERNAL_MEMORY_WIN32
    stw_vma_close_win32_handles(stripe, memory);
#endif
    stw_mutex_unlock(&stripe->lock);
    stw_release(stw_vma_host_of(allocator), ended, sizeof *ended);
}

VkDeviceSize stw_vma_block_size(VmaAllocator allocator, VkDeviceMemory memory)
{
    stw_vma_stripe *stripe = stw_vma_lock_block(allocator, memory);
    const VkDeviceSize size = size_in(stripe, memory);
    stw_mutex_unlock(&stripe->lock);
    return size;
}

/* If a mapping is idle, takes its address away and returns true. The caller then unmaps it. */
static bool withdraw_if_idle(stw_vma_stripe *stripe, mapping *of)
{
    stw_spinlock_lock(&stripe->mapping_lock);
    const bool idle = is_idle(of);
    if (idle) {
        of->address = NULL;
        count_as_idle(stripe, of, -1);
    }
    stw_spinlock_unlock(&stripe->mapping_lock);
    return idle;
}

/* Gives the address space of idle mappings back. It locks every stripe, even one that has none, and
 * so also waits for those that another thread has withdrawn and not yet unmapped. */
static void unmap_idle_blocks(VmaAllocator allocator)
{
    stw_vma_blocks *blocks = &allocator->blocks;
    const PFN_vkUnmapMemory unmap = allocator->vk.table.vkUnmapMemory;
    if (!unmap)
        return;
    for (size_t number = 0; number < STW_COUNT_OF(blocks->stripes); number++) {
        stw_vma_stripe *stripe = &blocks->stripes[number];
        stw_mutex_lock(&stripe->lock);
        for (size_t at = 0; at < stripe->mappings.capacity; at++) {
            const stw_map_entry entry = stripe->mappings.entries[at];
            mapping *found = (mapping *)(uintptr_t)entry.value;
            if (entry.key && withdraw_if_idle(stripe, found))
                unmap(allocator->handles.device, found->memory);
        }
        stw_mutex_unlock(&stripe->lock);
    }
}

/* NULL when out of host memory. */
static mapping *add_mapping(VmaAllocator allocator, stw_vma_stripe *stripe, VkDeviceMemory memory)
{
    const stow_host *host = stw_vma_host_of(allocator);
    mapping *made = stw_alloc(host, sizeof *made);
    if (!made || !stw_map_put(&stripe->mappings, host, STW_VMA_KEY(memory), (uintptr_t)made)) {
        stw_release(host, made, sizeof *made);
        return NULL;
    }
    *made = (mapping){.memory = memory, .size = size_in(stripe, memory)};
    stw_store(&allocator->has_mappings, 1);
    return made;
}

/* Maps a block unless it is mapped. Its stripe is locked, which keeps it mapped meanwhile. */
static VkResult map_block(VmaAllocator allocator, stw_vma_stripe *stripe, VkDeviceMemory memory)
{
    stw_spinlock_lock(&stripe->mapping_lock);
    mapping *found = mapping_in(stripe, memory);
    if (!found)
        found = add_mapping(allocator, stripe, memory);
    stw_spinlock_unlock(&stripe->mapping_lock);
    if (!found)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    if (found->address)
        return VK_SUCCESS;
    void *address;
    const VkResult result =
        allocator->vk.MapMemory(allocator->handles.device, memory, 0, VK_WHOLE_SIZE, 0, &address);
    if (result != VK_SUCCESS)
        return result;
    stw_spinlock_lock(&stripe->mapping_lock);
    found->address = address;
    count_as_idle(stripe, found, 1);
    stw_spinlock_unlock(&stripe->mapping_lock);
    return VK_SUCCESS;
}

/* Gives a record its address. False if its block is not mapped. */
static inline bool hold_mapping(stw_vma_stripe *stripe, stw_vma_record *record)
{
    mapping *held = mapping_in(stripe, stw_load(&record->memory));
    if (!held || !held->address)
        return false;
    if (!held->holders)
        count_as_idle(stripe, held, -1);
    held->holders++;
    stw_store(&record->address, held->address + stw_load(&record->offset));
    stw_vma_record_set(record, STW_VMA_HOLDS_MAPPING);
    return true;
}

static inline void let_go_of_mapping(stw_vma_stripe *stripe, stw_vma_record *record)
{
    mapping *held = mapping_in(stripe, stw_load(&record->memory));
    STW_ASSERT(held && held->holders);
    stw_store(&record->address, NULL);
    stw_vma_record_clear(record, STW_VMA_HOLDS_MAPPING);
    held->holders--;
    if (!held->holders)
        count_as_idle(stripe, held, 1);
}

/* stw_vma_update_mapping with no driver call. False if the block must be mapped first. */
static bool try_update(VmaAllocator allocator, stw_vma_record *record, int change)
{
    stw_vma_stripe *stripe = stripe_of(allocator, stw_load(&record->memory));
    stw_spinlock_lock(&stripe->mapping_lock);
    const uint8_t traits = stw_load(&record->traits);
    uint16_t count = stw_load(&record->map_count);
    /* A count that has reached its limit stays there, for programs that map and never unmap. */
    if (count != UINT16_MAX && count + change >= 0)
        count = (uint16_t)(count + change);
    const bool mapped = count || traits & STW_VMA_PERSISTENTLY_MAPPED;

    bool updated = true;
    if (mapped && change >= 0 && !stw_load(&record->address))
        updated = hold_mapping(stripe, record);
    else if (!mapped && traits & STW_VMA_HOLDS_MAPPING)
        let_go_of_mapping(stripe, record);
    if (updated)
        stw_store(&record->map_count, count);
    stw_spinlock_unlock(&stripe->mapping_lock);
    return updated;
}

static STW_NOINLINE VkResult map_and_update(VmaAllocator allocator, stw_vma_record *record,
                                            int change)
{
    const VkDeviceMemory memory = stw_load(&record->memory);
    stw_vma_stripe *stripe = stw_vma_lock_block(allocator, memory);
    VkResult result = map_block(allocator, stripe, memory);
    if (result == VK_SUCCESS && !try_update(allocator, record, change))
        result = VK_ERROR_MEMORY_MAP_FAILED;
    stw_mutex_unlock(&stripe->lock);
    return result;
}

VkResult stw_vma_update_mapping(VmaAllocator allocator, stw_vma_record *record, int change)
{
    VkResult result = VK_SUCCESS;
    if (STW_UNLIKELY(!try_update(allocator, record, change)))
        result = map_and_update(allocator, record, change);
    if (STW_UNLIKELY(result != VK_SUCCESS)) {
        unmap_idle_blocks(allocator);
        result = map_and_update(allocator, record, change);
    }
    /* The first test spares most programs a look at every stripe. */
    if (stw_load(&allocator->blocks.bytes) > MOST_IDLE_BYTES &&
        idle_mapped_bytes(&allocator->blocks) > MOST_IDLE_BYTES)
        unmap_idle_blocks(allocator);
    return result;
}

void stw_vma_end_mapping(VmaAllocator allocator, stw_vma_record *record)
{
    if (!(stw_load(&record->traits) & STW_VMA_HOLDS_MAPPING))
        return;
    stw_store(&record->map_count, 0);
    stw_vma_record_clear(record, STW_VMA_PERSISTENTLY_MAPPED);
    stw_vma_update_mapping(allocator, record, 0);
}
