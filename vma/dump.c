#include "dump.h"

#include "base/utf8.h"
#include "pool.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#if VMA_STATS_STRING_ENABLED
typedef struct writer {
    const stow_host *host;
    STW_ARRAY(char) text;
    bool failed;
    int depth;
    /* Members at this depth and beyond share their line. Zero for none. */
    int one_line_from;
    /* The open object or array has a member. */
    bool has_member;
} writer;

static void append(writer *w, const char *bytes, size_t size)
{
    w->failed = w->failed || !stw_array_reserve(w->host, &w->text, size);
    if (w->failed)
        return;
    memcpy(w->text.items + w->text.count, bytes, size);
    w->text.count += size;
}

/* For short texts. */
STW_PRINTF(2, 3) static void print(writer *w, const char *format, ...)
{
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    append(w, text, strlen(text));
}

/* Starts a member. `key` is NULL in an array. */
static void member(writer *w, const char *key)
{
    if (w->one_line_from)
        print(w, "%s", w->has_member ? ", " : "");
    else if (w->depth)
        print(w, "%s\n%*s", w->has_member ? "," : "", 2 * w->depth, "");
    if (key)
        print(w, "\"%s\": ", key);
    w->has_member = true;
}

static void enter(writer *w, const char *key, char bracket)
{
    member(w, key);
    append(w, &bracket, 1);
    w->depth++;
    w->has_member = false;
}

static void enter_line(writer *w, const char *key, char bracket)
{
    enter(w, key, bracket);
    w->one_line_from = w->depth;
}

static void enter_numbered(writer *w, const char *prefix, size_t number, char bracket)
{
    char key[32];
    snprintf(key, sizeof key, "%s%" PRIu64, prefix, (uint64_t)number);
    enter(w, key, bracket);
}

static void leave(writer *w, char bracket)
{
    if (!w->one_line_from && w->has_member)
        print(w, "\n%*s", 2 * (w->depth - 1), "");
    if (w->one_line_from == w->depth--)
        w->one_line_from = 0;
    append(w, &bracket, 1);
    w->has_member = true;
}

static void number(writer *w, const char *key, uint64_t value)
{
    member(w, key);
    print(w, "%" PRIu64, value);
}

/* Bytes that are not UTF-8 become U+FFFD. */
static void escape(writer *w, const char *text)
{
    while (*text) {
        const unsigned char byte = (unsigned char)*text;
        uint32_t character;
        const size_t length = stw_utf8_decode((const uint8_t *)text, &character);
        if (byte == '"' || byte == '\\')
            print(w, "\\%c", byte);
        else if (byte < ' ' || !length)
            print(w, "\\u%04x", length ? byte : 0xFFFDU);
        else
            append(w, text, length);
        text += length ? length : 1;
    }
}

static void string(writer *w, const char *key, const char *text)
{
    member(w, key);
    print(w, "\"");
    escape(w, text);
    print(w, "\"");
}

static char *finish(writer *w)
{
    append(w, "", 1);
    char *text = w->failed ? NULL : stw_copy_string(w->host, w->text.items);
    stw_array_release(w->host, &w->text);
    return text;
}

static void write_statistics(writer *w, const char *key, const VmaDetailedStatistics *details)
{
    enter(w, key, '{');
    number(w, "BlockCount", details->statistics.blockCount);
    number(w, "BlockBytes", details->statistics.blockBytes);
    number(w, "AllocationCount", details->statistics.allocationCount);
    number(w, "AllocationBytes", details->statistics.allocationBytes);
    number(w, "UnusedRangeCount", details->unusedRangeCount);
    if (details->statistics.allocationCount > 1 && details->allocationSizeMax) {
        number(w, "AllocationSizeMin", details->allocationSizeMin);
        number(w, "AllocationSizeMax", details->allocationSizeMax);
    }
    if (details->unusedRangeCount > 1) {
        number(w, "UnusedRangeSizeMin", details->unusedRangeSizeMin);
        number(w, "UnusedRangeSizeMax", details->unusedRangeSizeMax);
    }
    leave(w, '}');
}

typedef enum setting {
    IN_BLOCK,
    IN_VIRTUAL_BLOCK,
    DEDICATED
} setting;

static void write_entry(writer *w, const stw_vma_entry *entry, setting where)
{
    static const char *const kinds[] = {"UNKNOWN", "BUFFER", "IMAGE_UNKNOWN", "IMAGE_LINEAR",
                                        "IMAGE_OPTIMAL"};
    enter_line(w, NULL, '{');
    if (where != DEDICATED)
        number(w, "Offset", entry->offset);
    if (where != IN_VIRTUAL_BLOCK)
        string(w, "Type", kinds[entry->kind]);
    number(w, "Size", entry->size);
    if (where != IN_VIRTUAL_BLOCK)
        number(w, "Usage", entry->usage);
    if (entry->user_data) {
        member(w, "CustomData");
        print(w, "\"0x%" PRIxPTR "\"", (uintptr_t)entry->user_data);
    }
    if (entry->name)
        string(w, "Name", entry->name);
    leave(w, '}');
}

static void write_gap(writer *w, VkDeviceSize start, VkDeviceSize end)
{
    if (start == end)
        return;
    enter_line(w, NULL, '{');
    number(w, "Offset", start);
    string(w, "Type", "FREE");
    number(w, "Size", end - start);
    leave(w, '}');
}

static void write_layout(writer *w, const stw_vma_layout *layout, setting where)
{
    const VmaDetailedStatistics details = stw_vma_statistics_of(layout);
    number(w, "TotalBytes", layout->size);
    number(w, "UnusedBytes", layout->size - details.statistics.allocationBytes);
    number(w, "Allocations", layout->count);
    number(w, "UnusedRanges", details.unusedRangeCount);
    enter(w, "Suballocations", '[');
    VkDeviceSize end = 0;
    for (size_t at = 0; at < layout->count; at++) {
        const stw_vma_entry *entry = &layout->entries[at];
        write_gap(w, end, entry->offset);
        write_entry(w, entry, where);
        end = entry->offset + entry->size;
    }
    write_gap(w, end, layout->size);
    leave(w, ']');
}

char *stw_vma_dump_virtual_block(const stow_host *host, const stw_vma_layout *layout, bool detailed)
{
    writer w = {.host = host};
    const VmaDetailedStatistics details = stw_vma_statistics_of(layout);
    enter(&w, NULL, '{');
    write_statistics(&w, "Stats", &details);
    if (detailed) {
        enter(&w, "Details", '{');
        write_layout(&w, layout, IN_VIRTUAL_BLOCK);
        leave(&w, '}');
    }
    leave(&w, '}');
    return finish(&w);
}

static void write_general(writer *w, VmaAllocator allocator)
{
    const VkPhysicalDeviceProperties *device = &allocator->properties;
    enter(w, "General", '{');
    string(w, "API", "Vulkan");
    member(w, "apiVersion");
    print(w, "\"%u.%u.%u\"", VK_API_VERSION_MAJOR(device->apiVersion),
          VK_API_VERSION_MINOR(device->apiVersion), VK_API_VERSION_PATCH(device->apiVersion));
    string(w, "GPU", device->deviceName);
    number(w, "deviceType", (uint64_t)device->deviceType);
    number(w, "maxMemoryAllocationCount", device->limits.maxMemoryAllocationCount);
    number(w, "bufferImageGranularity", device->limits.bufferImageGranularity);
    number(w, "nonCoherentAtomSize", device->limits.nonCoherentAtomSize);
    number(w, "memoryHeapCount", allocator->types.memory.memoryHeapCount);
    number(w, "memoryTypeCount", allocator->types.memory.memoryTypeCount);
    leave(w, '}');
}

/* Those with no name are written as one number. */
static void write_flags(writer *w, VkFlags flags, const char *const *names, size_t name_count)
{
    enter_line(w, "Flags", '[');
    for (size_t bit = 0; bit < name_count; bit++)
        if (flags >> bit & 1)
            string(w, NULL, names[bit]);
    if (flags >> name_count)
        number(w, NULL, flags >> name_count << name_count);
    leave(w, ']');
}

static void write_heap(writer *w, const VkPhysicalDeviceMemoryProperties *memory, uint32_t heap,
                       const VmaBudget *budget, const VmaTotalStatistics *total)
{
    static const char *const heap_flags[] = {"DEVICE_LOCAL", "MULTI_INSTANCE"};
    static const char *const type_flags[] = {
        "DEVICE_LOCAL",     "HOST_VISIBLE", "HOST_COHERENT",       "HOST_CACHED",
        "LAZILY_ALLOCATED", "PROTECTED",    "DEVICE_COHERENT_AMD", "DEVICE_UNCACHED_AMD"};
    enter_numbered(w, "Heap ", heap, '{');
    write_flags(w, memory->memoryHeaps[heap].flags, heap_flags, STW_COUNT_OF(heap_flags));
    number(w, "Size", memory->memoryHeaps[heap].size);
    enter(w, "Budget", '{');
    number(w, "BudgetBytes", budget->budget);
    number(w, "UsageBytes", budget->usage);
    leave(w, '}');
    write_statistics(w, "Stats", &total->memoryHeap[heap]);
    enter(w, "MemoryPools", '{');
    for (uint32_t type = 0; type < memory->memoryTypeCount; type++) {
        if (memory->memoryTypes[type].heapIndex != heap)
            continue;
        enter_numbered(w, "Type ", type, '{');
        write_flags(w, memory->memoryTypes[type].propertyFlags, type_flags,
                    STW_COUNT_OF(type_flags));
        write_statistics(w, "Stats", &total->memoryType[type]);
        leave(w, '}');
    }
    leave(w, '}');
    leave(w, '}');
}

/* The block's layout if it is the pool's and of the sort asked for, or else NULL. */
static const stw_vma_layout *block_in(const stw_vma_census *census, size_t at, VmaPool pool,
                                      uint32_t type, bool dedicated)
{
    const stow_block_info *block = &census->blocks.all.items[at];
    const stw_vma_layout *layout = &census->layouts.items[at];
    return layout->pool == pool && block->memory_type == type &&
                   (block->dedicated && layout->count == 1) == dedicated
               ? layout
               : NULL;
}

/* `pool` is NULL for the type's default pool. */
static void write_pool(writer *w, const stw_vma_census *census, VmaPool pool, uint32_t type)
{
    number(w, "PreferredBlockSize",
           stw_or_default(pool ? pool->info.blockSize : 0,
                          stw_vma_usual_block_size(census->allocator, type)));
    enter(w, "Blocks", '{');
    for (size_t at = 0, written = 0; at < census->layouts.count; at++) {
        const stw_vma_layout *layout = block_in(census, at, pool, type, false);
        if (!layout)
            continue;
        uint64_t mapped = 0;
        for (size_t entry = 0; entry < layout->count; entry++)
            mapped += layout->entries[entry].mapped;
        enter_numbered(w, "", written++, '{');
        number(w, "MapRefCount", mapped);
        write_layout(w, layout, IN_BLOCK);
        leave(w, '}');
    }
    leave(w, '}');
    enter(w, "DedicatedAllocations", '[');
    for (size_t at = 0; at < census->layouts.count; at++) {
        const stw_vma_layout *layout = block_in(census, at, pool, type, true);
        if (layout)
            write_entry(w, layout->entries, DEDICATED);
    }
    leave(w, ']');
}

static void write_custom_pools(writer *w, const stw_vma_census *census, uint32_t type)
{
    const stw_link *head = &census->allocator->pools;
    bool any = false;
    for (stw_link *link = head->next; link != head; link = link->next) {
        VmaPool pool = STW_OWNER_OF(link, struct VmaPool_T, link);
        if (pool->info.memoryTypeIndex != type)
            continue;
        if (!any)
            enter_numbered(w, "Type ", type, '[');
        any = true;
        const char *name = stw_load(&pool->name);
        enter(w, NULL, '{');
        member(w, "Name");
        print(w, "\"%u%s", pool->number, name ? " - " : "");
        escape(w, name ? name : "");
        print(w, "\"");
        write_pool(w, census, pool, type);
        leave(w, '}');
    }
    if (any)
        leave(w, ']');
}

static void write_pools(writer *w, const stw_vma_census *census)
{
    const stw_vma_types *types = &census->allocator->types;
    enter(w, "DefaultPools", '{');
    for (uint32_t left = types->usable; left; left &= left - 1) {
        enter_numbered(w, "Type ", stw_lowest_bit(left), '{');
        write_pool(w, census, NULL, stw_lowest_bit(left));
        leave(w, '}');
    }
    leave(w, '}');
    enter(w, "CustomPools", '{');
    for (uint32_t type = 0; type < types->memory.memoryTypeCount; type++)
        write_custom_pools(w, census, type);
    leave(w, '}');
}

void VMA_CALL_POST vmaBuildStatsString(VmaAllocator allocator, char **text, VkBool32 detailed)
{
    STW_VMA_CLEAR(text);
    if (STW_VMA_LACKS(allocator, text))
        return;
    const VkPhysicalDeviceMemoryProperties *memory = &allocator->types.memory;
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    VmaTotalStatistics total;
    stw_vma_census census;
    stw_vma_census_begin(allocator, &census);
    stw_vma_total_statistics(&census, &total);
    vmaGetHeapBudgets(allocator, budgets);

    writer w = {.host = stw_vma_host_of(allocator), .failed = census.failed};
    enter(&w, NULL, '{');
    write_general(&w, allocator);
    write_statistics(&w, "Total", &total.total);
    enter(&w, "MemoryInfo", '{');
    for (uint32_t heap = 0; heap < memory->memoryHeapCount; heap++)
        write_heap(&w, memory, heap, &budgets[heap], &total);
    leave(&w, '}');
    if (detailed)
        write_pools(&w, &census);
    leave(&w, '}');
    stw_vma_census_end(&census);
    *text = finish(&w);
}

void VMA_CALL_POST vmaFreeStatsString(VmaAllocator allocator, char *text)
{
    if (allocator)
        stw_release_string(stw_vma_host_of(allocator), text);
}
#endif
