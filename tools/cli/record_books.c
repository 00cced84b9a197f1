#include "cli/record_books.h"

#include "base/bits.h"
#include "base/list.h"
#include "cli/output.h"
#include "cli/record_domain.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

enum {
    MOST_PLANES = 4,
    /* The longest name of a domain. */
    DOMAIN_WIDTH = 8,
    /* The standard size of a sparse block. */
    SPARSE_ALIGNMENT = 65536
};

static const stow_host heap = {0};

typedef struct memory_object {
    uint64_t id;
    uint64_t size;
    VkMemoryPropertyFlags flags;
    /* A tsearch tree of regions, of which no two overlap. */
    void *regions;
} memory_object;

/* One `alloc` of the trace: the bytes of one resource, or of several that overlap. */
typedef struct memory_region {
    uint64_t id;
    memory_object *memory;
    uint64_t start;
    uint64_t end;
    uint64_t alignment;
    bool is_optimal;
    /* The domain is that of its largest resource, which `is_image` describes too. */
    stow_domain domain;
    bool is_image;
    /* Where the usage is ambiguous, the line leaves room for any domain, at `domain_position` in
     * the trace. `is_settled` says that what stands there follows from the uses so far. */
    bool is_ambiguous;
    bool is_settled;
    uint64_t domain_position;
    /* The usage flags that the uses of its resources have needed. */
    uint64_t uses;
    /* It holds sparse pages, and lasts as long as its memory. */
    bool is_sparse;
    stw_link bindings;
    size_t binding_count;
} memory_region;

typedef struct plane_binding {
    stw_link link;
    /* NULL while unbound. */
    memory_region *region;
} plane_binding;

typedef struct resource_object {
    uint64_t usage;
    bool is_optimal;
    plane_binding planes[MOST_PLANES];
} resource_object;

/* The maps go from handles to objects. */
typedef struct device_object {
    stw_map memories;
    stw_map buffers;
    stw_map images;
    /* To the handles of their images. */
    stw_map views;
    bool presents;
} device_object;

static void *find(const stw_map *map, uint64_t handle)
{
    const uint64_t *value = handle ? stw_map_find(map, handle) : NULL;
    return value ? (void *)(uintptr_t)*value : NULL;
}

static void *create(size_t size)
{
    void *object = calloc(1, size);
    cli_need_memory(object != NULL);
    return object;
}

static void put(stw_map *map, uint64_t handle, void *object)
{
    cli_need_memory(stw_map_put(map, &heap, handle, (uintptr_t)object));
}

/* Regions that overlap are equal, so that a search finds an alias. */
static int compare_regions(const void *left_region, const void *right_region)
{
    const memory_region *left = left_region;
    const memory_region *right = right_region;
    return left->end <= right->start ? -1 : right->end <= left->start;
}

static memory_region *find_overlap(const memory_region *range)
{
    memory_region *const *node = tfind(range, &range->memory->regions, compare_regions);
    return node ? *node : NULL;
}

static void open_region(record_books *books, memory_region *region)
{
    cli_need_memory(tsearch(region, &region->memory->regions, compare_regions) != NULL);
    region->id = ++books->allocations;
    record_output_line(books->output, "alloc %" PRIu64 " %" PRIu64 " %" PRIu64 " %s %-*s",
                       region->id, region->end - region->start, region->alignment,
                       region->is_optimal ? "image" : "buffer",
                       region->is_ambiguous ? DOMAIN_WIDTH : 0, stow_domain_name(region->domain));
    region->domain_position = record_output_position(books->output) - 1 - DOMAIN_WIDTH;
    region->uses = 0;
    region->is_settled = !region->is_ambiguous;
    books->unknown_domains += !region->is_settled;
}

static void close_region(record_books *books, memory_region *region)
{
    tdelete(region, &region->memory->regions, compare_regions);
    record_output_line(books->output, "free %" PRIu64, region->id);
}

/* `region` may be NULL. */
static void move_binding(plane_binding *binding, memory_region *region)
{
    if (binding->region) {
        stw_list_remove(&binding->link);
        binding->region->binding_count--;
    }
    binding->region = region;
    if (region) {
        stw_list_push_back(&region->bindings, &binding->link);
        region->binding_count++;
    }
}

static void dissolve_region(memory_region *region, memory_region *heir)
{
    while (!stw_list_is_empty(&region->bindings))
        move_binding(STW_OWNER_OF(region->bindings.next, plane_binding, link), heir);
    free(region);
}

/* The one with more resources takes in the other, which keeps a long chain of aliases cheap. */
static memory_region *merge_regions(memory_region *one, memory_region *other)
{
    memory_region *kept = one->binding_count >= other->binding_count ? one : other;
    memory_region *gone = kept == one ? other : one;
    if (gone->end - gone->start > kept->end - kept->start) {
        kept->domain = gone->domain;
        kept->is_image = gone->is_image;
        kept->is_ambiguous = gone->is_ambiguous;
    }
    kept->start = stw_min(kept->start, gone->start);
    kept->end = stw_max(kept->end, gone->end);
    kept->alignment = stw_max(kept->alignment, gone->alignment);
    kept->is_optimal |= gone->is_optimal;
    kept->is_sparse |= gone->is_sparse;
    dissolve_region(gone, kept);
    return kept;
}

/* The region that covers the range: one that did already, or a new one in place of those that the
 * range touches. */
static memory_region *cover(record_books *books, const memory_region *range)
{
    memory_region *overlap = find_overlap(range);
    if (overlap && overlap->start <= range->start && range->end <= overlap->end) {
        overlap->is_sparse |= range->is_sparse;
        return overlap;
    }
    memory_region *region = create(sizeof *region);
    *region = *range;
    stw_list_init(&region->bindings);
    for (; overlap; overlap = find_overlap(range)) {
        close_region(books, overlap);
        region = merge_regions(overlap, region);
    }
    open_region(books, region);
    return region;
}

static void unbind(record_books *books, plane_binding *binding)
{
    memory_region *region = binding->region;
    move_binding(binding, NULL);
    if (region && !region->binding_count && !region->is_sparse) {
        close_region(books, region);
        free(region);
    }
}

static stow_domain domain_for(const memory_region *region, uint64_t usage)
{
    const VkMemoryPropertyFlags flags = region->memory->flags;
    return region->is_image ? record_image_domain(usage, region->is_optimal, flags)
                            : record_buffer_domain(usage, flags);
}

static void on_bound(record_books *books, const device_object *device, const channel_event *event)
{
    resource_object *resource =
        find(event->is_image ? &device->images : &device->buffers, event->handle);
    memory_object *memory = find(&device->memories, event->binding.memory);
    if (!resource || !memory)
        return;
    const bool is_sparse = event->type == CHANNEL_RESOURCE_BOUND_SPARSELY;
    memory_region range = {
        .memory = memory,
        .start = event->binding.offset,
        .end = is_sparse ? memory->size : event->binding.offset + event->binding.size,
        .alignment = is_sparse ? SPARSE_ALIGNMENT : stw_max(event->binding.alignment, 1),
        .is_optimal = resource->is_optimal,
        .is_image = event->is_image,
        .is_ambiguous = record_usage_is_ambiguous(resource->usage, event->is_image, memory->flags),
        .is_sparse = is_sparse};
    if (range.end <= range.start)
        return;
    range.domain = domain_for(&range, resource->usage);
    plane_binding *binding = &resource->planes[event->binding.plane % MOST_PLANES];
    unbind(books, binding);
    memory_region *region = cover(books, &range);
    if (!is_sparse)
        move_binding(binding, region);
}

/* An `alloc` is written at the bind, before any use. So each new kind of use revises its domain, as
 * if the resource had been created for its uses alone. */
static void revise_domain(record_books *books, memory_region *region)
{
    /* An image that is only uploaded to is a texture that has not been drawn with yet. */
    const uint64_t implied = region->is_image ? VK_IMAGE_USAGE_SAMPLED_BIT : 0;
    const stow_domain domain = domain_for(region, region->uses | implied);
    char field[DOMAIN_WIDTH + 1];
    snprintf(field, sizeof field, "%-*s", DOMAIN_WIDTH, stow_domain_name(domain));
    if (domain != region->domain &&
        record_output_revise(books->output, region->domain_position, field))
        region->domain = domain;
    books->unknown_domains -= !region->is_settled;
    region->is_settled = region->domain == domain;
    books->unknown_domains += !region->is_settled;
}

static void on_used(record_books *books, resource_object *resource, const channel_event *event)
{
    for (size_t plane = 0; resource && plane < MOST_PLANES; plane++) {
        memory_region *region = resource->planes[plane].region;
        if (!region || !region->is_ambiguous || region->is_image != event->is_image ||
            !(event->resource.usage & ~region->uses))
            continue;
        region->uses |= event->resource.usage;
        revise_domain(books, region);
    }
}

static resource_object *find_viewed(const device_object *device, uint64_t view)
{
    const uint64_t *image = view ? stw_map_find(&device->views, view) : NULL;
    return image ? find(&device->images, *image) : NULL;
}

static void destroy_resource(record_books *books, resource_object *resource)
{
    for (size_t plane = 0; resource && plane < MOST_PLANES; plane++)
        unbind(books, &resource->planes[plane]);
    free(resource);
}

static void destroy_memory(record_books *books, memory_object *memory)
{
    if (!memory)
        return;
    const memory_region everything = {.memory = memory, .end = UINT64_MAX};
    for (memory_region *region; (region = find_overlap(&everything)) != NULL;) {
        close_region(books, region);
        dissolve_region(region, NULL);
    }
    record_output_line(books->output, "#driver free %" PRIu64, memory->id);
    free(memory);
}

static void release_resources(stw_map *resources)
{
    for (size_t at = 0; at < resources->capacity; at++)
        free(find(resources, resources->entries[at].key));
    stw_map_release(resources, &heap);
}

static void destroy_device(record_books *books, device_object *device)
{
    if (!device)
        return;
    for (size_t at = 0; at < device->memories.capacity; at++)
        destroy_memory(books, find(&device->memories, device->memories.entries[at].key));
    stw_map_release(&device->memories, &heap);
    release_resources(&device->buffers);
    release_resources(&device->images);
    stw_map_release(&device->views, &heap);
    books->presenting_devices -= device->presents;
    free(device);
}

static void *take(stw_map *map, uint64_t handle)
{
    void *object = find(map, handle);
    if (object)
        stw_map_remove(map, handle);
    return object;
}

static void on_device_created(record_books *books, record_process *process,
                              const channel_event *event)
{
    put(&process->devices, event->device, create(sizeof(device_object)));
    char name[sizeof event->device_name + 1] = "";
    for (size_t at = 0; at < sizeof event->device_name && event->device_name[at]; at++) {
        const char letter = event->device_name[at];
        name[at] = (char)(letter >= ' ' && letter <= '~' ? letter : '?');
    }
    record_output_line(books->output, "# Device %" PRIu64 ": %s", ++books->devices, name);
}

static void on_allocated(record_books *books, device_object *device, const channel_event *event)
{
    /* Some imported memory has no stated size. */
    if (!event->memory.size)
        return;
    destroy_memory(books, take(&device->memories, event->handle));
    memory_object *memory = create(sizeof *memory);
    *memory = (memory_object){
        .id = ++books->memory_objects, .size = event->memory.size, .flags = event->memory.flags};
    put(&device->memories, event->handle, memory);
    record_output_start(books->output);
    record_output_line(books->output, "#driver alloc %" PRIu64 " %" PRIu64 " %" PRIu32, memory->id,
                       memory->size, event->memory.type);
}

static void on_resource_created(record_books *books, stw_map *resources, const channel_event *event)
{
    destroy_resource(books, take(resources, event->handle));
    resource_object *resource = create(sizeof *resource);
    resource->usage = event->resource.usage;
    resource->is_optimal = event->resource.is_optimal;
    put(resources, event->handle, resource);
}

/* Marks frames 1, 10, 100 and so on: a few readings, however long the program runs. */
static void end_frame(record_books *books)
{
    record_output_line(books->output, "frame");
    uint64_t leading = ++books->frames;
    while (leading % 10 == 0)
        leading /= 10;
    if (leading == 1)
        record_output_line(books->output, "mark frame %" PRIu64, books->frames);
}

static void note_presenting(record_books *books, device_object *device)
{
    books->presenting_devices += !device->presents;
    device->presents = true;
}

void record_books_apply(record_books *books, record_process *process, const channel_event *event)
{
    device_object *device = find(&process->devices, event->device);
    if (!device) {
        if (event->type == CHANNEL_DEVICE_CREATED)
            on_device_created(books, process, event);
        return;
    }
    stw_map *resources = event->is_image ? &device->images : &device->buffers;
    switch ((channel_event_type)event->type) {
    case CHANNEL_DEVICE_CREATED: break;
    case CHANNEL_DEVICE_DESTROYED:
        destroy_device(books, take(&process->devices, event->device));
        break;
    case CHANNEL_MEMORY_ALLOCATED: on_allocated(books, device, event); break;
    case CHANNEL_MEMORY_FREED: destroy_memory(books, take(&device->memories, event->handle)); break;
    case CHANNEL_RESOURCE_CREATED: on_resource_created(books, resources, event); break;
    case CHANNEL_RESOURCE_BOUND:
    case CHANNEL_RESOURCE_BOUND_SPARSELY: on_bound(books, device, event); break;
    case CHANNEL_RESOURCE_DESTROYED: destroy_resource(books, take(resources, event->handle)); break;
    case CHANNEL_RESOURCE_USED: on_used(books, find(resources, event->handle), event); break;
    case CHANNEL_VIEW_USED: on_used(books, find_viewed(device, event->handle), event); break;
    case CHANNEL_VIEW_CREATED:
        cli_need_memory(stw_map_put(&device->views, &heap, event->handle, event->viewed_image));
        break;
    case CHANNEL_VIEW_DESTROYED:
        if (event->handle)
            stw_map_remove(&device->views, event->handle);
        break;
    case CHANNEL_SWAPCHAIN_CREATED: note_presenting(books, device); break;
    case CHANNEL_SUBMITTED:
        if (!books->presenting_devices)
            end_frame(books);
        break;
    case CHANNEL_PRESENTED:
        note_presenting(books, device);
        end_frame(books);
        break;
    }
}

void record_books_end_process(record_books *books, record_process *process)
{
    for (size_t at = 0; at < process->devices.capacity; at++)
        destroy_device(books, find(&process->devices, process->devices.entries[at].key));
    stw_map_release(&process->devices, &heap);
}
