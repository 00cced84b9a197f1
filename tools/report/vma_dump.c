/* The output of vmaBuildStatsString, from VMA 3.0 on, as a snapshot. VMA has no domains and tells
 * of no rounding or padding. Its kinds of allocation become the categories. */
#include "base/bits.h"
#include "report/formats.h"

#include <inttypes.h>
#include <stowage/inspect.h>
#include <string.h>

/* Indexed by category. */
static const struct {
    const char *type;
    const char *name;
} kinds[] = {{"UNKNOWN", "unknown use"},
             {"BUFFER", "buffers"},
             {"IMAGE_OPTIMAL", "optimal images"},
             {"IMAGE_LINEAR", "linear images"},
             {"IMAGE_UNKNOWN", "other images"}};

typedef struct conversion {
    report_fields *fields;
    json_t *blocks;
    json_t *allocations;
    stow_usage kinds[STW_COUNT_OF(kinds)];
    uint64_t empty;
    /* The pool being read. Its number is zero for a default pool. */
    size_t type;
    uint64_t pool;
    json_t *pool_name;
    char place[160];
} conversion;

/* Takes over `value`. */
static void set(conversion *job, json_t *object, const char *key, json_t *value)
{
    fields_need_memory(job->fields, json_object_set_new(object, key, value) == 0);
}

static void set_number(conversion *job, json_t *object, const char *key, uint64_t value)
{
    set(job, object, key, json_integer((json_int_t)stw_min(value, INT64_MAX)));
}

/* These two give an object that its container owns, or NULL. */
static json_t *append_object(conversion *job, json_t *list)
{
    json_t *object = json_object();
    const bool appended = json_array_append_new(list, object) == 0;
    fields_need_memory(job->fields, appended);
    return appended ? object : NULL;
}

static json_t *add_member(conversion *job, json_t *object, const char *key, json_t *value)
{
    set(job, object, key, value);
    return json_object_get(object, key);
}

static void set_usage(conversion *job, json_t *object, const stow_usage *usage)
{
    set_number(job, object, "allocations", usage->allocations);
    set_number(job, object, "blocks", usage->blocks);
    set_number(job, object, "live", usage->live);
    set_number(job, object, "rounding", 0);
    set_number(job, object, "slack", stw_excess(usage->held, usage->live));
    set_number(job, object, "held", usage->held);
    set_number(job, object, "padding", 0);
}

static void convert_statistics(conversion *job, const json_t *owner, const char *key, json_t *into)
{
    report_fields *fields = job->fields;
    const json_t *statistics = fields_required(fields, owner, key, JSON_OBJECT);
    stow_usage usage = {0};
    usage.blocks = fields_number(fields, statistics, "BlockCount");
    usage.held = fields_number(fields, statistics, "BlockBytes");
    usage.allocations = fields_number(fields, statistics, "AllocationCount");
    usage.live = fields_number(fields, statistics, "AllocationBytes");
    if (usage.live > usage.held)
        fields_fail(fields, "\"AllocationBytes\" is more than \"BlockBytes\"");
    set_usage(job, into, &usage);
}

/* `names` are in the order of their bits. Others are passed over. */
static void convert_flags(conversion *job, const json_t *owner, const char *const *names,
                          size_t count, json_t *into)
{
    const json_t *list = fields_required(job->fields, owner, "Flags", JSON_ARRAY);
    uint64_t flags = 0;
    for (size_t at = 0; at < json_array_size(list); at++) {
        const char *name = json_string_value(json_array_get(list, at));
        for (size_t bit = 0; name && bit < count; bit++)
            flags |= (uint64_t)(strcmp(name, names[bit]) == 0) << bit;
    }
    set_number(job, into, "flags", flags);
}

static void enter(conversion *job, const char *section, const char *key)
{
    snprintf(job->place, sizeof job->place, "%s, %.64s", section, key);
    fields_enter(job->fields, job->place, SIZE_MAX);
}

/* The number in a key such as "Type 3". */
static size_t number_in_key(conversion *job, const char *key, const char *word, size_t count)
{
    for (size_t number = 0; number < count; number++) {
        char expected[32];
        snprintf(expected, sizeof expected, "%s %u", word, (unsigned)number);
        if (strcmp(key, expected) == 0)
            return number;
    }
    fields_fail(job->fields, "expected \"%s N\" with N below %u", word, (unsigned)count);
    return 0;
}

static json_t *add_objects(conversion *job, json_t *snapshot, const char *key, size_t count)
{
    json_t *list = add_member(job, snapshot, key, json_array());
    for (size_t at = 0; at < count; at++)
        append_object(job, list);
    return list;
}

static void convert_heap(conversion *job, const json_t *source, size_t index, json_t *heap,
                         json_t *types)
{
    static const char *const type_flags[] = {
        "DEVICE_LOCAL",     "HOST_VISIBLE", "HOST_COHERENT",       "HOST_CACHED",
        "LAZILY_ALLOCATED", "PROTECTED",    "DEVICE_COHERENT_AMD", "DEVICE_UNCACHED_AMD"};
    static const char *const heap_flags[] = {"DEVICE_LOCAL", "MULTI_INSTANCE"};
    report_fields *fields = job->fields;
    const json_t *budget = fields_required(fields, source, "Budget", JSON_OBJECT);
    set_number(job, heap, "size", fields_number(fields, source, "Size"));
    set_number(job, heap, "budget", fields_number(fields, budget, "BudgetBytes"));
    set_number(job, heap, "usage", fields_number(fields, budget, "UsageBytes"));
    convert_flags(job, source, heap_flags, STW_COUNT_OF(heap_flags), heap);
    convert_statistics(job, source, "Stats", heap);

    json_t *pools = fields_required(fields, source, "MemoryPools", JSON_OBJECT);
    const char *key;
    json_t *pool;
    json_object_foreach(pools, key, pool)
    {
        enter(job, "MemoryPools", key);
        json_t *type =
            json_array_get(types, number_in_key(job, key, "Type", json_array_size(types)));
        set_number(job, type, "heap", index);
        convert_flags(job, pool, type_flags, STW_COUNT_OF(type_flags), type);
        convert_statistics(job, pool, "Stats", type);
    }
}

static void convert_layout(conversion *job, const json_t *dump, json_t *snapshot)
{
    report_fields *fields = job->fields;
    const json_t *general = fields_required(fields, dump, "General", JSON_OBJECT);
    const char *api = json_string_value(json_object_get(general, "API"));
    if (api && strcmp(api, "Vulkan") != 0)
        fields_fail(fields, "the dump is of %.64s, not of Vulkan", api);
    json_t *memory = fields_required(fields, dump, "MemoryInfo", JSON_OBJECT);
    fields_enter(fields, "General", SIZE_MAX);
    json_t *device = add_member(job, snapshot, "device", json_object());
    set(job, device, "name", json_incref(fields_required(fields, general, "GPU", JSON_STRING)));
    set_number(job, device, "block_limit",
               fields_number(fields, general, "maxMemoryAllocationCount"));
    const size_t heap_count =
        fields_index(fields, general, "memoryHeapCount", VK_MAX_MEMORY_HEAPS + 1);
    const size_t type_count =
        fields_index(fields, general, "memoryTypeCount", VK_MAX_MEMORY_TYPES + 1);
    json_t *heaps = add_objects(job, snapshot, "heaps", heap_count);
    json_t *types = add_objects(job, snapshot, "types", type_count);
    const char *key;
    json_t *heap;
    json_object_foreach(memory, key, heap)
    {
        enter(job, "MemoryInfo", key);
        const size_t index = number_in_key(job, key, "Heap", heap_count);
        convert_heap(job, heap, index, json_array_get(heaps, index), types);
    }
    fields_enter(fields, "MemoryInfo", SIZE_MAX);
    for (size_t at = 0; at < heap_count; at++)
        if (!json_object_size(json_array_get(heaps, at)))
            fields_fail(fields, "\"Heap %u\" is missing", (unsigned)at);
    for (size_t at = 0; at < type_count; at++)
        if (!json_object_size(json_array_get(types, at)))
            fields_fail(fields, "\"Type %u\" is missing", (unsigned)at);
}

static void add_block(conversion *job, uint64_t size, bool dedicated)
{
    json_t *block = append_object(job, job->blocks);
    set_number(job, block, "id", json_array_size(job->blocks));
    set_number(job, block, "size", size);
    set_number(job, block, "type", job->type);
    if (dedicated)
        set(job, block, "dedicated", json_true());
    if (job->pool)
        set_number(job, block, "pool", job->pool);
    /* Once for each pool, or a long name could make the page far larger than the dump. */
    if (job->pool_name)
        set(job, block, "pool_name", json_incref(job->pool_name));
    job->pool_name = NULL;
}

/* Adds it to the latest block, unless it is a free range. */
static void add_allocation(conversion *job, const json_t *source, uint64_t offset, uint64_t room)
{
    report_fields *fields = job->fields;
    const char *type = json_string_value(fields_required(fields, source, "Type", JSON_STRING));
    const uint64_t size = fields_number(fields, source, "Size");
    if (!type || strcmp(type, "FREE") == 0)
        return;
    if (!stw_range_fits(offset, size, room))
        fields_fail(fields, "the allocation at offset %" PRIu64 " runs past its block", offset);
    size_t kind = STW_COUNT_OF(kinds) - 1;
    while (kind && strcmp(type, kinds[kind].type) != 0)
        kind--;
    job->kinds[kind].allocations++;
    job->kinds[kind].held = job->kinds[kind].live += size;

    json_t *allocation = append_object(job, job->allocations);
    set_number(job, allocation, "block", json_array_size(job->blocks));
    set_number(job, allocation, "offset", offset);
    set_number(job, allocation, "size", size);
    if (kind)
        set_number(job, allocation, "category", kind);
    json_t *name = fields_optional(fields, source, "Name", JSON_STRING);
    if (name)
        set(job, allocation, "name", json_incref(name));
}

static void convert_pool(conversion *job, const json_t *pool)
{
    report_fields *fields = job->fields;
    json_t *blocks = fields_required(fields, pool, "Blocks", JSON_OBJECT);
    const json_t *dedicated = fields_optional(fields, pool, "DedicatedAllocations", JSON_ARRAY);
    const char *key;
    json_t *block;
    size_t at;
    const json_t *item;
    json_object_foreach(blocks, key, block)
    {
        const uint64_t size = fields_number(fields, block, "TotalBytes");
        const json_t *ranges = fields_required(fields, block, "Suballocations", JSON_ARRAY);
        if (!fields_ok(fields))
            return;
        const size_t before = json_array_size(job->allocations);
        add_block(job, size, false);
        json_array_foreach(ranges, at, item)
            add_allocation(job, item, fields_number(fields, item, "Offset"), size);
        job->empty += json_array_size(job->allocations) == before ? size : 0;
    }
    for (at = 0; at < json_array_size(dedicated) && fields_ok(fields); at++) {
        item = json_array_get(dedicated, at);
        const uint64_t size = fields_number(fields, item, "Size");
        add_block(job, size, true);
        add_allocation(job, item, 0, size);
    }
}

/* Both sections are absent from a dump without a detailed map. */
static void convert_pools(conversion *job, const json_t *dump, size_t type_count)
{
    report_fields *fields = job->fields;
    fields_enter(fields, NULL, SIZE_MAX);
    json_t *defaults = fields_optional(fields, dump, "DefaultPools", JSON_OBJECT);
    json_t *customs = fields_optional(fields, dump, "CustomPools", JSON_OBJECT);
    const char *key;
    json_t *value;
    json_object_foreach(defaults, key, value)
    {
        enter(job, "DefaultPools", key);
        job->type = number_in_key(job, key, "Type", type_count);
        convert_pool(job, value);
    }
    json_object_foreach(customs, key, value)
    {
        enter(job, "CustomPools", key);
        job->type = number_in_key(job, key, "Type", type_count);
        const json_t *pools = fields_required(fields, customs, key, JSON_ARRAY);
        for (size_t at = 0; at < json_array_size(pools); at++) {
            fields->index = at;
            job->pool++;
            job->pool_name =
                fields_optional(fields, json_array_get(pools, at), "Name", JSON_STRING);
            convert_pool(job, json_array_get(pools, at));
        }
    }
}

json_t *report_convert_vma_dump(report_fields *fields, json_t *dump)
{
    conversion job = {.fields = fields};
    json_t *snapshot = json_object();
    set_number(&job, snapshot, "stowage_snapshot", 1);
    set(&job, snapshot, "converted_from", json_string("vma"));
    convert_layout(&job, dump, snapshot);
    fields_enter(fields, "Total", SIZE_MAX);
    json_t *total = add_member(&job, snapshot, "total", json_object());
    convert_statistics(&job, dump, "Total", total);

    add_member(&job, snapshot, "domains", json_array());
    json_t *categories = add_member(&job, snapshot, "categories", json_array());
    job.blocks = add_member(&job, snapshot, "blocks", json_array());
    job.allocations = add_member(&job, snapshot, "allocations", json_array());
    convert_pools(&job, dump, json_array_size(json_object_get(snapshot, "types")));
    set_number(&job, total, "empty", job.empty);
    for (size_t kind = 0; kind < STW_COUNT_OF(kinds); kind++) {
        if (!job.kinds[kind].allocations)
            continue;
        json_t *category = append_object(&job, categories);
        set_number(&job, category, "id", kind);
        set(&job, category, "name", json_string(kinds[kind].name));
        set_usage(&job, category, &job.kinds[kind]);
    }
    fields_enter(fields, NULL, SIZE_MAX);
    return snapshot;
}
