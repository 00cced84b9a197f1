#include "base/bits.h"
#include "base/map.h"
#include "report/formats.h"

#include <inttypes.h>
#include <stowage/inspect.h>

static const stow_host heap = {0};

static void check_usage(report_fields *fields, const json_t *usage)
{
    const char *const keys[] = {"allocations", "blocks", "live",   "rounding",
                                "slack",       "held",   "padding"};
    for (size_t at = 0; at < STW_COUNT_OF(keys); at++)
        fields_number(fields, usage, keys[at]);
    fields_number_or_zero(fields, usage, "cap");
}

/* Checks what all lists of usage share, and gives the list. */
static json_t *check_usage_list(report_fields *fields, const json_t *snapshot, const char *key,
                                size_t limit)
{
    fields_enter(fields, NULL, SIZE_MAX);
    json_t *list = fields_required(fields, snapshot, key, JSON_ARRAY);
    if (json_array_size(list) > limit)
        fields_fail(fields, "\"%s\" has more than %u items", key, (unsigned)limit);
    for (size_t at = 0; at < json_array_size(list) && fields_ok(fields); at++) {
        fields_enter(fields, key, at);
        check_usage(fields, json_array_get(list, at));
        fields_optional(fields, json_array_get(list, at), "name", JSON_STRING);
    }
    return list;
}

/* `keys` ends with NULL. */
static void check_numbers(report_fields *fields, const json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        fields_number(fields, object, *keys);
}

static void check_optional_numbers(report_fields *fields, const json_t *snapshot, const char *key,
                                   const char *const *keys)
{
    fields_enter(fields, NULL, SIZE_MAX);
    const json_t *object = fields_optional(fields, snapshot, key, JSON_OBJECT);
    fields_enter(fields, key, SIZE_MAX);
    if (object)
        check_numbers(fields, object, keys);
}

static void check_summary(report_fields *fields, const json_t *snapshot)
{
    fields_optional(fields, snapshot, "title", JSON_STRING);
    const json_t *device = fields_required(fields, snapshot, "device", JSON_OBJECT);
    const json_t *total = fields_required(fields, snapshot, "total", JSON_OBJECT);
    fields_enter(fields, "device", SIZE_MAX);
    fields_required(fields, device, "name", JSON_STRING);
    fields_number(fields, device, "block_limit");
    fields_number_or_zero(fields, device, "rounding_unit");
    fields_optional(fields, device, "reports_budget", JSON_TRUE);
    fields_enter(fields, "total", SIZE_MAX);
    check_usage(fields, total);
    fields_number_or_zero(fields, total, "empty");
    fields_number_or_zero(fields, total, "peak_held");
    fields_number_or_zero(fields, total, "fallbacks");

    const char *const activity[] = {"frames",
                                    "frames_in_flight",
                                    "ring_size",
                                    "ring_used",
                                    "staging_held",
                                    "staging_peak",
                                    "frame_heap_buffers",
                                    "frame_heap_held",
                                    "frame_heap_peak",
                                    "frame_heap_spills",
                                    "pending_destructions",
                                    NULL};
    const char *const counters[] = {
        "uploaded", "moved", "evicted", "driver_calls", "slowest_driver_call_ns", NULL};
    check_optional_numbers(fields, snapshot, "activity", activity);
    check_optional_numbers(fields, snapshot, "last_frame", counters);
    check_optional_numbers(fields, snapshot, "since_creation", counters);
}

/* Notes each block's size under its id. */
static void check_blocks(report_fields *fields, const json_t *blocks, size_t types, size_t domains,
                         stw_map *sizes)
{
    for (size_t at = 0; at < json_array_size(blocks) && fields_ok(fields); at++) {
        const json_t *block = json_array_get(blocks, at);
        fields_enter(fields, "blocks", at);
        const uint64_t id = fields_number(fields, block, "id");
        const uint64_t size = fields_number(fields, block, "size");
        fields_index(fields, block, "type", types);
        if (domains)
            fields_index(fields, block, "domain", domains);
        fields_number_or_zero(fields, block, "pool");
        fields_optional(fields, block, "pool_name", JSON_STRING);
        fields_optional(fields, block, "dedicated", JSON_TRUE);
        /* The page's numbers are doubles, in which larger ids could be taken for each other. */
        if (id >> 53 || stw_map_find(sizes, id + 1))
            fields_fail(fields, "the id %" PRIu64 " is used twice, or is too large", id);
        fields_need_memory(fields, stw_map_put(sizes, &heap, id + 1, size));
    }
}

static void check_allocations(report_fields *fields, const json_t *list, const stw_map *sizes)
{
    for (size_t at = 0; at < json_array_size(list) && fields_ok(fields); at++) {
        const json_t *allocation = json_array_get(list, at);
        fields_enter(fields, "allocations", at);
        const uint64_t block = fields_number(fields, allocation, "block");
        const uint64_t offset = fields_number(fields, allocation, "offset");
        const uint64_t size = fields_number(fields, allocation, "size");
        fields_number_or_zero(fields, allocation, "rounding");
        fields_number_or_zero(fields, allocation, "category");
        fields_optional(fields, allocation, "name", JSON_STRING);
        fields_optional(fields, allocation, "retiring", JSON_TRUE);
        const uint64_t *room = stw_map_find(sizes, block + 1);
        if (!room)
            fields_fail(fields, "there is no block %" PRIu64, block);
        else if (!stw_range_fits(offset, size, *room))
            fields_fail(fields, "it runs past the end of block %" PRIu64, block);
    }
}

/* A transient's block need not be listed: it may have been taken while the snapshot was written. */
static void check_transients(report_fields *fields, const json_t *snapshot)
{
    fields_enter(fields, NULL, SIZE_MAX);
    const json_t *list = fields_optional(fields, snapshot, "transients", JSON_ARRAY);
    for (size_t at = 0; at < json_array_size(list) && fields_ok(fields); at++) {
        const json_t *transient = json_array_get(list, at);
        fields_enter(fields, "transients", at);
        check_numbers(fields, transient, (const char *[]){"block", "queues", NULL});
        fields_optional(fields, transient, "name", JSON_STRING);
        const uint64_t start = fields_number(fields, transient, "allocation");
        const uint64_t room = fields_number(fields, transient, "allocation_size");
        const uint64_t offset = fields_number(fields, transient, "offset");
        const uint64_t size = fields_number(fields, transient, "size");
        const uint64_t first_pass = fields_number(fields, transient, "first_pass");
        if (fields_number(fields, transient, "last_pass") < first_pass)
            fields_fail(fields, "it ends before it begins");
        if (!size || offset < start || !stw_range_fits(offset - start, size, room))
            fields_fail(fields, "it is empty, or lies outside its allocation");
    }
}

void report_check_snapshot(report_fields *fields, const json_t *snapshot)
{
    fields_enter(fields, NULL, SIZE_MAX);
    const uint64_t version = fields_number(fields, snapshot, "stowage_snapshot");
    if (version < 1 || version > STOW_SNAPSHOT_VERSION)
        fields_fail(fields,
                    "the snapshot is of version %" PRIu64 ", and this stowage reads 1 to %u",
                    version, STOW_SNAPSHOT_VERSION);
    const json_t *blocks = fields_required(fields, snapshot, "blocks", JSON_ARRAY);
    const json_t *allocations = fields_required(fields, snapshot, "allocations", JSON_ARRAY);
    check_summary(fields, snapshot);

    enum {
        /* Above today's counts, since a later release may have more without a new version. */
        MOST_GROUPINGS = 4096
    };
    const json_t *heaps = check_usage_list(fields, snapshot, "heaps", VK_MAX_MEMORY_HEAPS);
    const json_t *types = check_usage_list(fields, snapshot, "types", VK_MAX_MEMORY_TYPES);
    const json_t *domains = check_usage_list(fields, snapshot, "domains", MOST_GROUPINGS);
    const json_t *categories = check_usage_list(fields, snapshot, "categories", MOST_GROUPINGS);
    size_t at;
    const json_t *item;
    json_array_foreach(heaps, at, item)
    {
        fields_enter(fields, "heaps", at);
        check_numbers(fields, item, (const char *[]){"size", "flags", "budget", "usage", NULL});
    }
    json_array_foreach(types, at, item)
    {
        fields_enter(fields, "types", at);
        fields_index(fields, item, "heap", json_array_size(heaps));
        fields_number(fields, item, "flags");
    }
    json_array_foreach(domains, at, item)
    {
        fields_enter(fields, "domains", at);
        fields_required(fields, item, "name", JSON_STRING);
    }
    json_array_foreach(categories, at, item)
    {
        fields_enter(fields, "categories", at);
        fields_number(fields, item, "id");
    }

    stw_map sizes = stw_map_salted();
    check_blocks(fields, blocks, json_array_size(types), json_array_size(domains), &sizes);
    check_allocations(fields, allocations, &sizes);
    stw_map_release(&sizes, &heap);
    check_transients(fields, snapshot);
}
