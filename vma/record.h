/* What the drop-in keeps of each allocation, and how a VmaAllocation leads there. */
#ifndef STW_VMA_RECORD_H
#define STW_VMA_RECORD_H

#include "api.h"
#include "base/atomic.h"
#include "base/host.h"

/* What an allocation was made for. */
typedef enum stw_vma_kind {
    STW_VMA_UNKNOWN,
    STW_VMA_BUFFER,
    STW_VMA_IMAGE_UNKNOWN,
    STW_VMA_IMAGE_LINEAR,
    STW_VMA_IMAGE_OPTIMAL
} stw_vma_kind;

enum {
    STW_VMA_KIND_MASK = 7,
    STW_VMA_PERSISTENTLY_MAPPED = 1 << 3,
    STW_VMA_DEDICATED = 1 << 4,
    /* It is a stw_vma_piece. */
    STW_VMA_CARVED = 1 << 5,
    /* Its address is in a mapping that the drop-in made; see blocks.h. */
    STW_VMA_HOLDS_MAPPING = 1 << 6,
    /* Its usage was automatic, and no flag said that the host would access it. */
    STW_VMA_NO_HOST_ACCESS = 1 << 7
};

/* Statistics read records while their owners make and free them, hence the atomics. */
typedef struct stw_vma_record {
    /* Where Stowage's id is kept, or its block's: set last, and zero while the record is unused. */
    stw_atomic_u64 *id;
    STW_ATOMIC(VkDeviceMemory) memory;
    stw_atomic_u64 offset;
    stw_atomic_u64 size;
    /* Set while the record is mapped, and always in a block that Stowage has mapped. */
    STW_ATOMIC(char *) address;
    STW_ATOMIC(void *) user_data;
    /* Changed under the allocator's catalogue lock. It outlasts a free, until the record's reuse.
     */
    STW_ATOMIC(char *) name;
    stw_atomic_u32 usage;
    STW_ATOMIC(uint16_t) map_count;
    stw_atomic_u8 type;
    /* A stw_vma_kind and the bits above. */
    stw_atomic_u8 traits;
} stw_vma_record;

_Static_assert(sizeof(stw_vma_record) <= 64, "a record is one cache line");

/* The records of Stowage's allocations lie in a sparse array by stow_allocation_slot. Whoever has
 * the allocation thereby has its record, with no lock or free list. */
enum {
    STW_VMA_PAGE_RECORDS = 1 << 8,
    STW_VMA_VOLUME_PAGES = 1 << 12,
    STW_VMA_VOLUMES = 1 << 12
};

typedef STW_ATOMIC(void *) stw_vma_branch;

typedef struct stw_vma_records {
    /* Each leads to an array of branches, which lead to pages of records. */
    stw_vma_branch volumes[STW_VMA_VOLUMES];
} stw_vma_records;

/* The ids lie apart, since they are all that a free touches and thus stay in the cache. */
typedef struct stw_vma_page {
    stw_vma_record records[STW_VMA_PAGE_RECORDS];
    stw_atomic_u64 ids[STW_VMA_PAGE_RECORDS];
} stw_vma_page;

/* NULL if it has not been made. */
static inline stw_vma_page *stw_vma_page_of(stw_vma_records *records, stow_allocation allocation)
{
    const uint32_t page = stow_allocation_slot(allocation) / STW_VMA_PAGE_RECORDS;
    stw_vma_branch *pages = stw_load(&records->volumes[page / STW_VMA_VOLUME_PAGES]);
    return pages ? stw_load(&pages[page % STW_VMA_VOLUME_PAGES]) : NULL;
}

static inline uint32_t stw_vma_place_in_page(stow_allocation allocation)
{
    return stow_allocation_slot(allocation) % STW_VMA_PAGE_RECORDS;
}

/* NULL if the record's page has not been made. */
static inline stw_vma_record *stw_vma_record_at(stw_vma_records *records,
                                                stow_allocation allocation)
{
    stw_vma_page *page = stw_vma_page_of(records, allocation);
    return page ? &page->records[stw_vma_place_in_page(allocation)] : NULL;
}

static inline uint64_t stw_vma_swap_halves(uint64_t value)
{
    return value << 32 | value >> 32;
}

/* A handle is the record's address or, where that fits and is odd, the id with its halves
 * exchanged, so that a free need not wait for the record. */
static inline VmaAllocation stw_vma_pack(stw_vma_record *record, stow_allocation allocation)
{
    const uint64_t packed = stw_vma_swap_halves(allocation.id);
    return sizeof(uintptr_t) == sizeof packed && packed & 1 ? (VmaAllocation)(uintptr_t)packed
                                                            : (VmaAllocation)record;
}

static inline VmaAllocation stw_vma_handle_of(stw_vma_record *record)
{
    return stw_load(&record->traits) & STW_VMA_CARVED
               ? (VmaAllocation)record
               : stw_vma_pack(record, (stow_allocation){stw_load(record->id)});
}

/* NULL if the handle is an id. */
static inline stw_vma_record *stw_vma_address_in(VmaAllocation handle)
{
    return (uintptr_t)handle & 1 ? NULL : (stw_vma_record *)handle;
}

static inline stow_allocation stw_vma_id_of(VmaAllocation handle)
{
    const stw_vma_record *record = stw_vma_address_in(handle);
    return (stow_allocation){record ? stw_load(record->id)
                                    : stw_vma_swap_halves((uintptr_t)handle)};
}

static inline stw_vma_record *stw_vma_record_in(stw_vma_records *records, VmaAllocation handle)
{
    stw_vma_record *record = stw_vma_address_in(handle);
    const stow_allocation allocation = stw_vma_id_of(handle);
    return record
               ? record
               : &stw_vma_page_of(records, allocation)->records[stw_vma_place_in_page(allocation)];
}

/* stw_vma_record_at, making the page if need be. NULL when out of host memory. */
stw_vma_record *stw_vma_record_make(stw_vma_records *records, const stow_host *host,
                                    stow_allocation allocation);

/* Calls `visit` for records in use. */
void stw_vma_records_visit(stw_vma_records *records,
                           void (*visit)(void *user, stw_vma_record *record), void *user);
void stw_vma_records_release(stw_vma_records *records, const stow_host *host);

/* Says that the record lies `offset` bytes into one of Stowage's allocations. */
static inline void stw_vma_record_place(stw_vma_record *record, const stow_allocation_info *place,
                                        VkDeviceSize offset)
{
    stw_store(&record->memory, place->memory);
    stw_store(&record->offset, place->offset + offset);
    stw_store(&record->address, place->mapped ? (char *)place->mapped + offset : NULL);
    stw_store(&record->type, (uint8_t)place->memory_type);
}

/* Fills in the rest of a placed record, but for its id. */
static inline void stw_vma_record_open(stw_vma_record *record, VkDeviceSize size, uint32_t traits,
                                       uint32_t usage, void *user_data)
{
    stw_store(&record->size, size);
    stw_store(&record->user_data, user_data);
    stw_store(&record->usage, usage);
    stw_store(&record->map_count, 0);
    stw_store(&record->traits, (uint8_t)traits);
}

/* The same, id and all, for the destination of a move. */
static inline void stw_vma_record_open_twin(stw_vma_record *twin, stow_allocation allocation,
                                            stw_vma_record *source)
{
    const uint32_t traits = stw_load(&source->traits) & ~(uint32_t)STW_VMA_HOLDS_MAPPING;
    stw_vma_record_open(twin, stw_load(&source->size), traits, stw_load(&source->usage), NULL);
    stw_store(twin->id, allocation.id);
}

/* Exchanges where two records lie, and with that their addresses and their holds on mappings. */
void stw_vma_record_trade_places(stw_vma_record *a, stw_vma_record *b);

/* One thread at a time changes a record's traits: the one that makes or frees it, or else the one
 * that has its block locked. */
static inline void stw_vma_record_set(stw_vma_record *record, uint8_t traits)
{
    stw_store(&record->traits, (uint8_t)(stw_load(&record->traits) | traits));
}

static inline void stw_vma_record_clear(stw_vma_record *record, uint8_t traits)
{
    stw_store(&record->traits, (uint8_t)(stw_load(&record->traits) & ~traits));
}

static inline bool stw_vma_record_is_mapped(stw_vma_record *record)
{
    return stw_load(&record->traits) & STW_VMA_PERSISTENTLY_MAPPED || stw_load(&record->map_count);
}

#endif
