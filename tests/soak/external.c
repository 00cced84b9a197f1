/* Memory that comes from outside. What is exported is imported again, and the import then takes the
 * item's place, so that every later comparison also judges the exchange. */
#include "base/pages.h"
#include "soak/worker.h"

#include <stdlib.h>

enum {
    /* No device asks for more. */
    HOST_ALIGNMENT = 64 * 1024
};

bool import_host_memory(item *made, const stow_allocation_desc *memory)
{
    stow_import_desc source = {.handle_type =
                                   VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT};
    made->exportable = made->in_export_pool = false;
    make_own_buffer(made, STOW_SLICE_USAGE, source.handle_type);
    VkMemoryRequirements needed;
    vk.GetBufferMemoryRequirements(device.handle, made->place.buffer, &needed);
    made->inset = needed.alignment * below(3);
    source.size = (made->inset + needed.size) / HOST_ALIGNMENT * HOST_ALIGNMENT + HOST_ALIGNMENT;
    source.memory_type_bits = needed.memoryTypeBits;
    uint8_t *bytes = aligned_alloc(HOST_ALIGNMENT, (size_t)source.size);
    require(bytes, "the machine is out of memory");
    source.host_pointer = made->host_memory = bytes;
    const patch whole = whole_patch(made);
    write_shadow(made, &whole, memcpy(bytes + made->inset, some_bytes(), made->size));

    const stow_allocation_desc desc = {
        .category = memory->category, .name = made->name, .user_data = made->user_data};
    const bool imported = TRY(import, &source, &desc, &made->memory);
    if (!imported)
        vk.DestroyBuffer(device.handle, made->place.buffer, NULL);
    if (!imported || !bind_own(made)) {
        free(bytes);
        return false;
    }
    count(EVENT_host_imports);
    return true;
}

static bool import_twin(item *twin, const stow_allocation_info *exported, VkBufferUsageFlags usage,
                        bool dedicated)
{
    int descriptor;
    stow_import_desc source = {.handle_type = SHARED_HANDLE_TYPE,
                               .fd = &descriptor,
                               .memory_type_bits = 1U << exported->memory_type};
    if (!TRY(export_fd, exported->allocation, SHARED_HANDLE_TYPE, &descriptor, &source.size))
        return false;
    make_own_buffer(twin, usage, SHARED_HANDLE_TYPE);
    source.dedicated_buffer = dedicated ? twin->place.buffer : VK_NULL_HANDLE;
    /* Lavapipe seeks and then reads a header, and all exports of a block share one file offset. */
    if (!device.sim)
        stw_mutex_lock(&episode.import_lock);
    const bool imported = TRY(
        import, &source, &(stow_allocation_desc){.category = 1 + below(CATEGORIES)}, &twin->memory);
    if (!device.sim)
        stw_mutex_unlock(&episode.import_lock);
    require(!imported || descriptor < 0, "an import left its descriptor to the caller");
    if (descriptor >= 0)
        stw_shared_pages_close(descriptor);
    if (!imported)
        vk.DestroyBuffer(device.handle, twin->place.buffer, NULL);
    twin->inset = exported->offset;
    return imported && (dedicated || bind_own(twin));
}

void export_and_import(worker *self, item *subject)
{
    if (!subject->exportable || !subject->known)
        return;
    look_up(subject);
    if (!is_idle(subject))
        return;
    stow_allocation_info exported = subject->memory;
    stow_buffer_info buffer = {.usage = STOW_SLICE_USAGE};
    if (is_resource(subject)) {
        MUST(buffer_get_info, subject->buffer, &buffer);
        MUST(allocation_get_info, buffer.allocation, &exported);
    }
    item twin = {.kind = OWN_BUFFER,
                 .serial = ++self->last_serial,
                 .shared = subject->shared,
                 .moved = subject->moved,
                 .shadow = subject->shadow,
                 .size = subject->size,
                 .known = true};
    if (!import_twin(&twin, &exported, buffer.usage, !subject->in_export_pool))
        return;
    count(subject->in_export_pool ? EVENT_block_imports : EVENT_dedicated_imports);
    /* Dedicated memory lives on in its import. A range of a block would be given to another. */
    if (subject->in_export_pool) {
        twin.exporter = exported.allocation;
        subject->memory.allocation.id = 0;
    }
    subject->shadow = NULL;
    destroy_item(self, subject);
    *subject = twin;
    self->live++;
}
