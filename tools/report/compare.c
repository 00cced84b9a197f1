#include "report/compare.h"

#include "base/array.h"
#include "cli/output.h"

#include <inttypes.h>
#include <stdlib.h>

static const stow_host heap = {0};

typedef enum allocation_fate {
    FATE_ADDED,
    FATE_FREED,
    FATE_KEPT,
    FATE_COUNT
} allocation_fate;

static const char *const fate_keys[FATE_COUNT] = {"added", "freed", "kept"};

typedef struct listed_allocation {
    /* Its category's label, or its domain's where the program sets no categories. */
    const char *category;
    /* Empty if it has none. */
    const char *name;
    uint64_t size;
    uint64_t block;
    uint64_t offset;
    allocation_fate fate;
} listed_allocation;

typedef struct allocation_list {
    STW_ARRAY(listed_allocation) allocations;
    /* Owns the labels, under the ids of the categories or of the blocks. */
    json_t *labels;
} allocation_list;

/* Allocations of one category, and perhaps of one family of names. */
typedef struct group_tally {
    const char *category;
    char *family;
    uint64_t counts[FATE_COUNT];
    uint64_t bytes[FATE_COUNT];
} group_tally;

typedef STW_ARRAY(group_tally) tally_list;

typedef struct id_text {
    char text[24];
} id_text;

static id_text key_of(const json_t *object, const char *field)
{
    id_text key;
    snprintf(key.text, sizeof key.text, "%" PRIu64, cli_json_integer(object, field));
    return key;
}

static bool has_categories(const json_t *snapshot)
{
    const json_t *allocations = json_object_get(snapshot, "allocations");
    for (size_t at = 0; at < json_array_size(allocations); at++)
        if (cli_json_integer(json_array_get(allocations, at), "category"))
            return true;
    return !json_array_size(json_object_get(snapshot, "domains"));
}

static json_t *label_categories(const json_t *snapshot)
{
    json_t *labels = json_object();
    const json_t *categories = json_object_get(snapshot, "categories");
    for (size_t at = 0; at < json_array_size(categories); at++) {
        const json_t *category = json_array_get(categories, at);
        json_t *name = json_object_get(category, "name");
        if (name)
            cli_json_set(labels, key_of(category, "id").text, json_incref(name));
    }
    return labels;
}

static json_t *label_blocks(const json_t *snapshot)
{
    json_t *labels = json_object();
    const json_t *blocks = json_object_get(snapshot, "blocks");
    for (size_t at = 0; at < json_array_size(blocks); at++) {
        const json_t *block = json_array_get(blocks, at);
        const json_t *domain = json_array_get(json_object_get(snapshot, "domains"),
                                              (size_t)cli_json_integer(block, "domain"));
        cli_json_set(labels, key_of(block, "id").text,
                     json_incref(json_object_get(domain, "name")));
    }
    return labels;
}

/* Every block has a label, so a missing one is that of a category without a name. */
static const char *find_label(json_t *labels, id_text id)
{
    if (!json_object_get(labels, id.text))
        cli_json_set(labels, id.text,
                     strcmp(id.text, "0") == 0 ? json_string("no category")
                                               : json_sprintf("category %s", id.text));
    return cli_json_string(labels, id.text);
}

static int order_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Zero for two that may be the same allocation, wherever each lies. */
static int order_identities(const listed_allocation *a, const listed_allocation *b)
{
    int order = strcmp(a->category, b->category);
    if (!order)
        order = strcmp(a->name, b->name);
    return order ? order : order_numbers(a->size, b->size);
}

static int order_places(const listed_allocation *a, const listed_allocation *b)
{
    const int order = order_numbers(a->block, b->block);
    return order ? order : order_numbers(a->offset, b->offset);
}

static int order_identities_then_places(const void *a, const void *b)
{
    const int order = order_identities(a, b);
    return order ? order : order_places(a, b);
}

static int order_identities_alone(const void *a, const void *b)
{
    return order_identities(a, b);
}

static int order_largest_first(const void *left, const void *right)
{
    const listed_allocation *a = left;
    const listed_allocation *b = right;
    const int order = order_numbers(b->size, a->size);
    return order ? order : order_places(a, b);
}

typedef int (*ordering)(const void *a, const void *b);

#define SORT(array, order)                                                                         \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, order)         \
                    : (void)0)

/* Gives each allocation the fate of one that the other snapshot lacks. Those that are retiring are
 * left out: the program has freed them, or they are the second place of one that is moving. */
static allocation_list list_allocations(const json_t *snapshot, bool by_category,
                                        allocation_fate fate)
{
    allocation_list list = {.labels =
                                by_category ? label_categories(snapshot) : label_blocks(snapshot)};
    const json_t *stored = json_object_get(snapshot, "allocations");
    for (size_t at = 0; at < json_array_size(stored); at++) {
        const json_t *item = json_array_get(stored, at);
        if (json_is_true(json_object_get(item, "retiring")))
            continue;
        const listed_allocation allocation = {
            .category = find_label(list.labels, key_of(item, by_category ? "category" : "block")),
            .name = cli_json_string(item, "name"),
            .size = cli_json_integer(item, "size"),
            .block = cli_json_integer(item, "block"),
            .offset = cli_json_integer(item, "offset"),
            .fate = fate};
        cli_need_memory(stw_array_push(&heap, &list.allocations, allocation));
    }
    SORT(&list.allocations, order_identities_then_places);
    return list;
}

static void release_list(allocation_list *list)
{
    stw_array_release(&heap, &list->allocations);
    json_decref(list->labels);
}

/* Walks both sorted lists, and marks as kept each new pair that `order` finds equal. */
static void keep_pairs(allocation_list *from, allocation_list *to, ordering order)
{
    size_t in_from = 0;
    size_t in_to = 0;
    while (in_from < from->allocations.count && in_to < to->allocations.count) {
        listed_allocation *earlier = &from->allocations.items[in_from];
        listed_allocation *later = &to->allocations.items[in_to];
        const int side = order(earlier, later);
        if (earlier->fate == FATE_KEPT || side < 0)
            in_from++;
        else if (later->fate == FATE_KEPT || side > 0)
            in_to++;
        else
            earlier->fate = later->fate = FATE_KEPT;
    }
}

/* A new string, in which each run of digits is one '#'. */
static char *family_of(const char *name)
{
    char *family = cli_allocate(strlen(name) + 1, 1);
    for (char *end = family; *name; end++) {
        const size_t digits = strspn(name, "0123456789");
        *end = (char)(digits ? '#' : *name);
        name += digits ? digits : 1;
    }
    return family;
}

/* `indices` has the index of each group in `tallies`, under its category and then its family. */
static void count_in(tally_list *tallies, json_t *indices, const listed_allocation *allocation,
                     const char *family)
{
    if (!json_object_get(indices, allocation->category))
        cli_json_set(indices, allocation->category, json_object());
    json_t *families = json_object_get(indices, allocation->category);
    if (!json_object_get(families, family)) {
        cli_json_set_integer(families, family, tallies->count);
        const group_tally fresh = {.category = allocation->category,
                                   .family = stw_copy_string(&heap, family)};
        cli_need_memory(fresh.family && stw_array_push(&heap, tallies, fresh));
    }
    group_tally *tally = &tallies->items[cli_json_integer(families, family)];
    tally->counts[allocation->fate]++;
    tally->bytes[allocation->fate] += allocation->size;
}

static json_int_t growth_of(const group_tally *tally)
{
    return (json_int_t)(tally->bytes[FATE_ADDED] - tally->bytes[FATE_FREED]);
}

static int order_growth(const void *left, const void *right)
{
    const group_tally *a = left;
    const group_tally *b = right;
    int order = (growth_of(a) < growth_of(b)) - (growth_of(a) > growth_of(b));
    if (!order)
        order = strcmp(a->category, b->category);
    return order ? order : strcmp(a->family, b->family);
}

static void set_fates(json_t *object, const group_tally *tally)
{
    for (size_t fate = 0; fate < FATE_COUNT; fate++) {
        json_t *amount = json_object();
        cli_json_set_integer(amount, "count", tally->counts[fate]);
        cli_json_set_integer(amount, "bytes", tally->bytes[fate]);
        cli_json_set(object, fate_keys[fate], amount);
    }
    cli_json_set(object, "change", json_integer(growth_of(tally)));
}

/* The groups, by category and perhaps by family, with the one that grew most first. */
static json_t *groups_json(const allocation_list *all, bool by_family)
{
    tally_list tallies = {0};
    json_t *indices = json_object();
    for (size_t at = 0; at < all->allocations.count; at++) {
        const listed_allocation *allocation = &all->allocations.items[at];
        char *family = family_of(by_family ? allocation->name : "");
        count_in(&tallies, indices, allocation, family);
        free(family);
    }
    json_decref(indices);
    SORT(&tallies, order_growth);

    json_t *groups = json_array();
    for (size_t at = 0; at < tallies.count; at++) {
        json_t *group = json_object();
        cli_json_set(group, "category", json_string(tallies.items[at].category));
        if (by_family)
            cli_json_set(group, "name", json_string(tallies.items[at].family));
        set_fates(group, &tallies.items[at]);
        cli_json_append(groups, group);
        stw_release_string(&heap, tallies.items[at].family);
    }
    stw_array_release(&heap, &tallies);
    return groups;
}

static json_t *allocations_json(const allocation_list *all, allocation_fate fate)
{
    json_t *list = json_array();
    for (size_t at = 0; at < all->allocations.count; at++) {
        const listed_allocation *allocation = &all->allocations.items[at];
        if (allocation->fate != fate)
            continue;
        json_t *object =
            json_pack("{ssss}", "name", allocation->name, "category", allocation->category);
        cli_json_set_integer(object, "size", allocation->size);
        cli_json_set_integer(object, "block", allocation->block);
        cli_json_set_integer(object, "offset", allocation->offset);
        cli_json_append(list, object);
    }
    return list;
}

static json_t *side_json(const report_side *side)
{
    json_t *object = json_object();
    cli_json_set(object, "label", cli_json_text(side->label));
    cli_json_set_integer(object, "live", side->live);
    cli_json_set_integer(object, "held", side->held);
    return object;
}

report_side report_side_of(const char *label, const json_t *snapshot)
{
    const json_t *total = json_object_get(snapshot, "total");
    return (report_side){label, snapshot, cli_json_integer(total, "live"),
                         cli_json_integer(total, "held") + cli_json_integer(total, "padding")};
}

/* Snapshots give allocations no ids, and compaction moves them. So two are taken for the same if
 * their category, name and size agree; among several such, those in the same place pair up first.
 * The later list then takes in what was freed, and every table is drawn from that one list. */
json_t *report_compare(const report_side *from, const report_side *to)
{
    const bool by_category = has_categories(from->snapshot) || has_categories(to->snapshot);
    allocation_list earlier = list_allocations(from->snapshot, by_category, FATE_FREED);
    allocation_list all = list_allocations(to->snapshot, by_category, FATE_ADDED);
    keep_pairs(&earlier, &all, order_identities_then_places);
    keep_pairs(&earlier, &all, order_identities_alone);
    for (size_t at = 0; at < earlier.allocations.count; at++)
        if (earlier.allocations.items[at].fate == FATE_FREED)
            cli_need_memory(stw_array_push(&heap, &all.allocations, earlier.allocations.items[at]));
    SORT(&all.allocations, order_largest_first);

    group_tally total = {0};
    for (size_t at = 0; at < all.allocations.count; at++) {
        total.counts[all.allocations.items[at].fate]++;
        total.bytes[all.allocations.items[at].fate] += all.allocations.items[at].size;
    }
    json_t *comparison = json_object();
    cli_json_set(comparison, "from", side_json(from));
    cli_json_set(comparison, "to", side_json(to));
    set_fates(comparison, &total);
    cli_json_set(comparison, "grouped_by", json_string(by_category ? "category" : "domain"));
    cli_json_set(comparison, "categories", groups_json(&all, false));
    cli_json_set(comparison, "names", groups_json(&all, true));
    cli_json_set(comparison, "added_allocations", allocations_json(&all, FATE_ADDED));
    cli_json_set(comparison, "freed_allocations", allocations_json(&all, FATE_FREED));
    release_list(&earlier);
    release_list(&all);
    return comparison;
}
