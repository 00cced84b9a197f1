#include "resource/bindless_table.h"

#include <inttypes.h>

enum {
    WRITES_PER_CALL = 64
};

typedef struct table_entry {
    /* All zero while the index is free. */
    VkDescriptorImageInfo descriptor;
    uint32_t next_free;
    /* Not about this index: the log is a ring of as many changes as there are entries. */
    uint32_t logged;
    /* While it shows a placeholder: one more than its place among the table's loads. */
    uint32_t load_number;
    /* How many loads have it as their placeholder. */
    uint32_t stands_in_for;
} table_entry;

/* The entries of one kind of index. */
typedef struct entry_array {
    table_entry *entries;
    uint32_t capacity;
    /* Indices from here on have never been used. */
    uint32_t end;
    uint32_t first_free;
    uint64_t log_end;
} entry_array;

/* A sampled index that shows another's image. */
typedef struct table_load {
    uint32_t index;
    uint32_t placeholder;
    /* The background batch that ends it, or STW_ARRIVAL_UNKNOWN. */
    uint64_t arrival;
    /* The placeholder's, if its id has been destroyed. The last load to end retires it. */
    stw_image_body *kept_body;
} table_load;

typedef struct table_set {
    VkDescriptorPool pool;
    VkDescriptorSet handle;
    /* The frame that has it, or last had it. */
    stow_point frame;
    /* Each log is applied up to here. */
    uint64_t positions[STW_INDEX_KINDS];
} table_set;

typedef struct stw_bindless {
    stw_bindless_layout layout;
    entry_array arrays[STW_INDEX_KINDS];
    STW_ARRAY(table_set) sets;
    STW_ARRAY(table_load) loads;
    /* From a sampler's handle to its index. */
    stw_map sampler_indices;
    /* Kept bodies that no load shows any more, which are retired when the lock is given up. */
    stw_deferred *unwanted;
} stw_bindless;

/* ---- The table's life and lock ---- */

static void release_table(stow_context *context, stw_bindless *table)
{
    const stw_device *device = &context->device;
    for (size_t at = 0; at < table->sets.count; at++)
        stw_vk(context)->DestroyDescriptorPool(device->handle, table->sets.items[at].pool,
                                               device->allocator);
    stw_vk(context)->DestroyDescriptorSetLayout(device->handle, table->layout.handle,
                                                device->allocator);
    for (const entry_array *array = table->arrays; array < table->arrays + STW_INDEX_KINDS; array++)
        stw_release(&context->host, array->entries, array->capacity * sizeof(table_entry));
    stw_array_release(&context->host, &table->sets);
    stw_array_release(&context->host, &table->loads);
    stw_map_release(&table->sampler_indices, &context->host);
    stw_release(&context->host, table, sizeof *table);
}

static stow_result create_table(stow_context *context)
{
    stow_result result = stw_require_functions(context);
    if (result != STOW_OK)
        return result;
    stw_bindless *table = stw_alloc(&context->host, sizeof *table);
    if (!table)
        return stw_fail_host_memory(&context->host, "the bindless table");
    result = stw_bindless_layout_create(context, &table->layout);
    if (result != STOW_OK) {
        stw_release(&context->host, table, sizeof *table);
        return result;
    }
    for (stw_index_kind kind = 0; kind < STW_INDEX_KINDS; kind++) {
        entry_array *array = &table->arrays[kind];
        *array = (entry_array){.capacity = table->layout.capacities[kind], .end = 1};
        if (!array->capacity)
            continue;
        array->entries = stw_alloc(&context->host, array->capacity * sizeof(table_entry));
        if (!array->entries) {
            release_table(context, table);
            return stw_fail_host_memory(&context->host, "the bindless table");
        }
    }
    context->resources->bindless = table;
    return STOW_OK;
}

/* NULL if the table has not been made. */
static stw_bindless *lock_table(stow_context *context)
{
    stw_mutex_lock(&context->resources->bindless_lock);
    return context->resources->bindless;
}

static void unlock_table(stow_context *context)
{
    stw_bindless *table = context->resources->bindless;
    stw_deferred *unwanted = table ? table->unwanted : NULL;
    if (unwanted)
        table->unwanted = NULL;
    stw_mutex_unlock(&context->resources->bindless_lock);
    while (unwanted) {
        stw_backing *backing = STW_OWNER_OF(unwanted, stw_backing, deferred);
        unwanted = unwanted->next;
        stw_backing_retire(context, backing);
    }
}

/* Locks the table, made if need be. It is the caller's to unlock even after a failure. */
static stow_result open_table(stow_context *context, stw_bindless **table)
{
    const stow_result result = lock_table(context) ? STOW_OK : create_table(context);
    *table = context->resources->bindless;
    return result;
}

/* ---- Writing sets ---- */

typedef struct write_batch {
    VkWriteDescriptorSet writes[WRITES_PER_CALL];
    uint32_t count;
} write_batch;

static void submit_writes(stow_context *context, write_batch *batch)
{
    if (batch->count)
        stw_vk(context)->UpdateDescriptorSets(context->device.handle, batch->count, batch->writes,
                                              0, NULL);
    batch->count = 0;
}

/* Adds a write for each binding that has this kind of index, unless the index is free. */
static void write_entry(stow_context *context, const stw_bindless *table, const table_set *set,
                        stw_index_kind kind, uint32_t index, write_batch *batch)
{
    const table_entry *entries = table->arrays[kind].entries;
    const table_entry *shown = &entries[index];
    if (shown->load_number)
        shown = &entries[table->loads.items[shown->load_number - 1].placeholder];
    if (!shown->descriptor.imageView && !shown->descriptor.sampler)
        return;
    for (uint32_t at = 0; at < table->layout.binding_count; at++) {
        if (table->layout.kinds[at] != kind)
            continue;
        if (batch->count == WRITES_PER_CALL)
            submit_writes(context, batch);
        batch->writes[batch->count++] =
            (VkWriteDescriptorSet){.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = set->handle,
                                   .dstBinding = table->layout.bindings[at].binding,
                                   .dstArrayElement = index,
                                   .descriptorCount = 1,
                                   .descriptorType = table->layout.bindings[at].descriptorType,
                                   .pImageInfo = &shown->descriptor};
    }
}

/* A set that has fallen a whole log behind is written from the entries instead. */
static void catch_up(stow_context *context, const stw_bindless *table, table_set *set)
{
    write_batch batch;
    batch.count = 0;
    for (stw_index_kind kind = 0; kind < STW_INDEX_KINDS; kind++) {
        const entry_array *array = &table->arrays[kind];
        const uint64_t position = set->positions[kind];
        const bool from_log = array->log_end - position < array->end;
        const uint64_t count = from_log ? array->log_end - position : array->end;
        for (uint64_t at = 0; at < count; at++) {
            const uint32_t index =
                from_log ? array->entries[(position + at) % array->capacity].logged : (uint32_t)at;
            write_entry(context, table, set, kind, index, &batch);
        }
        set->positions[kind] = array->log_end;
    }
    submit_writes(context, &batch);
}

static void log_change(entry_array *array, uint32_t index)
{
    array->entries[array->log_end++ % array->capacity].logged = index;
}

/* For an entry that no work can be using: logs it, and shows it to the open frames too. */
static void publish_entry(stow_context *context, stw_bindless *table, stw_index_kind kind,
                          uint32_t index)
{
    entry_array *array = &table->arrays[kind];
    log_change(array, index);
    write_batch batch;
    batch.count = 0;
    for (size_t at = 0; at < table->sets.count; at++) {
        table_set *set = &table->sets.items[at];
        if (!stw_frame_is_open(context, set->frame))
            continue;
        write_entry(context, table, set, kind, index, &batch);
        if (set->positions[kind] + 1 == array->log_end)
            set->positions[kind]++;
    }
    submit_writes(context, &batch);
}

/* ---- Placeholders ---- */

static void end_load(stow_context *context, stw_bindless *table, size_t place)
{
    entry_array *sampled = &table->arrays[STW_INDEX_SAMPLED];
    const table_load load = table->loads.items[place];
    const table_load last = table->loads.items[--table->loads.count];
    table->loads.items[place] = last;
    sampled->entries[last.index].load_number = (uint32_t)place + 1;
    sampled->entries[load.index].load_number = 0;
    log_change(sampled, load.index);
    if (--sampled->entries[load.placeholder].stands_in_for || !load.kept_body)
        return;
    stw_deferred *unwanted = &load.kept_body->backing.base.deferred;
    stw_end_lingering(context, unwanted->allocation);
    unwanted->next = table->unwanted;
    table->unwanted = unwanted;
}

static void end_load_if_arrived(stow_context *context, stw_bindless *table, size_t place)
{
    if (table->loads.items[place].arrival <= stw_completed(context, STW_TIMELINE_BACKGROUND))
        end_load(context, table, place);
}

stow_result stw_table_begin_loading(stow_context *context, uint32_t index, uint32_t placeholder,
                                    uint64_t arrival)
{
    stw_bindless *table = lock_table(context);
    table_entry *entries = table->arrays[STW_INDEX_SAMPLED].entries;
    const table_load load = {.index = index, .placeholder = placeholder, .arrival = arrival};
    if (entries[placeholder].load_number)
        end_load_if_arrived(context, table, entries[placeholder].load_number - 1);
    stow_result result = STOW_OK;
    if (entries[placeholder].load_number)
        result = stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                          "a texture's placeholder is itself still loading");
    else if (!stw_array_push(&context->host, &table->loads, load))
        result = stw_fail_host_memory(&context->host, "the bindless table");
    if (result == STOW_OK) {
        entries[index].load_number = (uint32_t)table->loads.count;
        entries[placeholder].stands_in_for++;
        publish_entry(context, table, STW_INDEX_SAMPLED, index);
    }
    unlock_table(context);
    return result;
}

void stw_table_set_arrival(stow_context *context, uint32_t index, uint64_t arrival)
{
    stw_bindless *table = lock_table(context);
    const uint32_t number = table->arrays[STW_INDEX_SAMPLED].entries[index].load_number;
    if (number)
        table->loads.items[number - 1].arrival = arrival;
    unlock_table(context);
}

bool stw_table_keep_placeholder(stow_context *context, stw_image_body *body)
{
    stw_bindless *table = lock_table(context);
    const bool shown = table->arrays[STW_INDEX_SAMPLED].entries[body->bindless_index].stands_in_for;
    for (size_t place = 0; shown && place < table->loads.count; place++)
        if (table->loads.items[place].placeholder == body->bindless_index)
            table->loads.items[place].kept_body = body;
    /* No id is left for a move to find it by. */
    if (shown) {
        stow_allocation_pin(context, body->backing.base.deferred.allocation);
        stw_begin_lingering(context, body->backing.base.deferred.allocation);
    }
    unlock_table(context);
    return shown;
}

/* ---- Entries ---- */

static bool is_full(const entry_array *array)
{
    return !array->first_free && array->end >= array->capacity;
}

void stw_table_make_room(stow_context *context, stw_index_kind kind)
{
    const stw_bindless *table = lock_table(context);
    const bool full = table && is_full(&table->arrays[kind]);
    unlock_table(context);
    if (full)
        stw_collect(context, (stw_collection){0});
}

static stow_result add_table_entry(stow_context *context, stw_bindless *table, stw_index_kind kind,
                                   VkDescriptorImageInfo descriptor, uint32_t *index)
{
    static const char *const contents[] = {"textures", "samplers", "storage images"};
    static const char *const flags[] = {"COMBINED", "SEPARATE", "STORAGE"};
    entry_array *array = &table->arrays[kind];
    if (!array->capacity)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "the bindless table has no %s without STOW_BINDLESS_%s in bindless_arrays",
                        contents[kind], flags[kind]);
    if (is_full(array))
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                        "the bindless table's %u entries are taken by %s; see bindless_capacity "
                        "and bindless_arrays",
                        array->capacity, contents[kind]);
    if (array->first_free) {
        *index = array->first_free;
        array->first_free = array->entries[*index].next_free;
    } else {
        *index = array->end++;
    }
    array->entries[*index].descriptor = descriptor;
    publish_entry(context, table, kind, *index);
    return STOW_OK;
}

stow_result stw_table_add(stow_context *context, stw_index_kind kind,
                          VkDescriptorImageInfo descriptor, uint32_t *index)
{
    stw_bindless *table;
    stow_result result = open_table(context, &table);
    if (result == STOW_OK)
        result = add_table_entry(context, table, kind, descriptor, index);
    unlock_table(context);
    return result;
}

static void free_entry(entry_array *array, uint32_t index)
{
    STW_ASSERT(!array->entries[index].load_number && !array->entries[index].stands_in_for);
    array->entries[index].descriptor = (VkDescriptorImageInfo){0};
    array->entries[index].next_free = array->first_free;
    array->first_free = index;
}

static stow_result find_or_add_sampler(stow_context *context, stw_bindless *table,
                                       VkSampler sampler, uint32_t *index)
{
    const uint64_t *known = stw_map_find(&table->sampler_indices, STW_HANDLE_BITS(sampler));
    if (known) {
        *index = (uint32_t)*known;
        return STOW_OK;
    }
    const stow_result result = add_table_entry(context, table, STW_INDEX_SAMPLER,
                                               (VkDescriptorImageInfo){.sampler = sampler}, index);
    if (result != STOW_OK ||
        stw_map_put(&table->sampler_indices, &context->host, STW_HANDLE_BITS(sampler), *index))
        return result;
    free_entry(&table->arrays[STW_INDEX_SAMPLER], *index);
    *index = 0;
    return stw_fail_host_memory(&context->host, "the bindless table");
}

stow_result stw_table_add_sampler(stow_context *context, VkSampler sampler, uint32_t *index)
{
    stw_bindless *table;
    stow_result result = open_table(context, &table);
    if (result == STOW_OK)
        result = find_or_add_sampler(context, table, sampler, index);
    unlock_table(context);
    return result;
}

void stw_table_change(stow_context *context, stw_index_kind kind, uint32_t index,
                      VkDescriptorImageInfo descriptor)
{
    stw_bindless *table = lock_table(context);
    entry_array *array = &table->arrays[kind];
    array->entries[index].descriptor = descriptor;
    log_change(array, index);
    for (size_t place = 0; array->entries[index].stands_in_for && place < table->loads.count;
         place++)
        if (table->loads.items[place].placeholder == index)
            log_change(array, table->loads.items[place].index);
    unlock_table(context);
}

void stw_table_remove(stow_context *context, stw_index_kind kind, uint32_t index)
{
    stw_bindless *table = lock_table(context);
    entry_array *array = &table->arrays[kind];
    if (array->entries[index].load_number)
        end_load(context, table, array->entries[index].load_number - 1);
    free_entry(array, index);
    unlock_table(context);
}

/* ---- Frames' sets ---- */

static stow_result add_set(stow_context *context, stw_bindless *table)
{
    if (table->sets.count >= table->layout.most_sets)
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                        "maxUpdateAfterBindDescriptorsInAllPools has room for the bindless sets of "
                        "%u frames in flight; lower bindless_capacity",
                        table->layout.most_sets);
    if (!stw_array_reserve(&context->host, &table->sets, 1))
        return stw_fail_host_memory(&context->host, "the bindless table");
    table_set set = {0};
    const stow_result result =
        stw_bindless_allocate_set(context, &table->layout, &set.pool, &set.handle);
    if (result == STOW_OK)
        table->sets.items[table->sets.count++] = set;
    return result;
}

/* The frame's own set, or else the idle one that was used last, or NULL. */
static table_set *find_set(const stow_context *context, const stw_bindless *table, stow_point frame)
{
    table_set *best = NULL;
    for (size_t at = 0; at < table->sets.count; at++) {
        table_set *set = &table->sets.items[at];
        if (set->frame.value == frame.value)
            return set;
        if (set->frame.value <= stw_completed(context, STW_TIMELINE_FRAMES) &&
            (!best || set->frame.value > best->frame.value))
            best = set;
    }
    return best;
}

stow_result stow_bindless_get_set(stow_context *context, stow_frame frame, VkDescriptorSet *set)
{
    *set = VK_NULL_HANDLE;
    if (!stw_frame_is_open(context, frame.done))
        return stw_fail(&context->host, STOW_ERROR_STALE_ID, "frame %" PRIu64 " is not open",
                        frame.done.value);
    stw_bindless *table;
    stow_result result = open_table(context, &table);
    if (result == STOW_OK && !find_set(context, table, frame.done))
        result = add_set(context, table);
    table_set *found = result == STOW_OK ? find_set(context, table, frame.done) : NULL;
    if (found && found->frame.value != frame.done.value) {
        found->frame = frame.done;
        for (size_t place = table->loads.count; place--;)
            end_load_if_arrived(context, table, place);
        catch_up(context, table, found);
    }
    if (found)
        *set = found->handle;
    unlock_table(context);
    return result;
}

stow_result stow_bindless_get_layout(stow_context *context, VkDescriptorSetLayout *layout)
{
    stw_bindless *table;
    const stow_result result = open_table(context, &table);
    *layout = result == STOW_OK ? table->layout.handle : VK_NULL_HANDLE;
    unlock_table(context);
    return result;
}

void stw_table_destroy(stow_context *context)
{
    stw_bindless *table = context->resources->bindless;
    if (!table)
        return;
    /* Loads are left only by textures that the caller has leaked. */
    while (table->loads.count)
        end_load(context, table, 0);
    stw_deferred *unwanted = table->unwanted;
    table->unwanted = NULL;
    while (unwanted) {
        stw_backing *backing = STW_OWNER_OF(unwanted, stw_backing, deferred);
        unwanted = unwanted->next;
        stw_backing_destroy(context, backing);
    }
    release_table(context, table);
}
