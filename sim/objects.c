/* Handles, references and names. */
#include "device.h"

#include <stdio.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

static const char *type_name(VkObjectType type)
{
    /* In the order of VkObjectType. */
    static const char *const names[SIM_OBJECT_TYPES] = {"object",
                                                        "instance",
                                                        "physical device",
                                                        "device",
                                                        "queue",
                                                        "semaphore",
                                                        "command buffer",
                                                        "fence",
                                                        "memory",
                                                        "buffer",
                                                        "image",
                                                        "event",
                                                        "query pool",
                                                        "buffer view",
                                                        "image view",
                                                        "shader module",
                                                        "pipeline cache",
                                                        "pipeline layout",
                                                        "render pass",
                                                        "pipeline",
                                                        "descriptor set layout",
                                                        "sampler",
                                                        "descriptor pool",
                                                        "descriptor set",
                                                        "framebuffer",
                                                        "command pool",
                                                        "claim",
                                                        "acceleration structure"};
    type = stw_sim_own_type(type);
    return names[(uint32_t)type < SIM_OBJECT_TYPES ? type : VK_OBJECT_TYPE_UNKNOWN];
}

sim_label stw_sim_label(const void *object)
{
    const sim_object *head = object;
    sim_label label;
    snprintf(label.text, sizeof label.text, "%s 0x%" PRIx64 "%s%.64s%s",
             type_name(head->class_of->type), head->id, head->name ? " \"" : "",
             head->name ? head->name : "", head->name ? "\"" : "");
    for (char *at = label.text; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
    return label;
}

static void count(stow_sim *sim, VkObjectType type, bool created)
{
    const bool in_total = type != SIM_OBJECT_CLAIM && type != VK_OBJECT_TYPE_QUEUE;
    const VkObjectType counters[] = {type, VK_OBJECT_TYPE_UNKNOWN};
    for (int at = 0; at <= (int)in_total; at++) {
        uint64_t *live = &sim->live[counters[at]];
        *live = created ? *live + 1 : *live - 1;
        sim->peak[counters[at]] = stw_max(sim->peak[counters[at]], *live);
    }
}

static size_t words_in(size_t size)
{
    return (size + sizeof(void *) - 1) / sizeof(void *);
}

/* NULL if there is no spare block of so many words. */
static void *take_spare_block(stow_sim *sim, size_t words)
{
    void **block = sim->spare_blocks[words];
    if (block) {
        ASAN_UNPOISON_MEMORY_REGION(block, words * sizeof(void *));
        sim->spare_blocks[words] = *block;
    }
    return block;
}

void *stw_sim_alloc(stow_sim *sim, size_t size)
{
    if (size > SIM_LARGEST_SPARE)
        return stw_alloc(&sim->host, size);
    void *block = take_spare_block(sim, words_in(size));
    if (!block)
        return stw_alloc(&sim->host, words_in(size) * sizeof(void *));
    return memset(block, 0, size);
}

void stw_sim_recycle(stow_sim *sim, void *block, size_t size)
{
    if (!block || size > SIM_LARGEST_SPARE) {
        stw_release(&sim->host, block, size);
        return;
    }
    *(void **)block = sim->spare_blocks[words_in(size)];
    sim->spare_blocks[words_in(size)] = block;
    ASAN_POISON_MEMORY_REGION(block, words_in(size) * sizeof(void *));
}

static void release_spare_blocks(stow_sim *sim)
{
    for (size_t words = 0; words < STW_COUNT_OF(sim->spare_blocks); words++) {
        while (sim->spare_blocks[words])
            stw_release(&sim->host, take_spare_block(sim, words), words * sizeof(void *));
    }
}

void *stw_sim_create_object(stow_sim *sim, const sim_class *class_of, uint64_t id)
{
    sim_object *object = stw_sim_alloc(sim, class_of->size);
    if (!object)
        return NULL;
    *object = (sim_object){.class_of = class_of, .id = id ? id : ++sim->last_id, .references = 1};
    if (!stw_map_put(&sim->objects[class_of->type], &sim->host, object->id, (uintptr_t)object)) {
        stw_sim_recycle(sim, object, class_of->size);
        return NULL;
    }
    count(sim, class_of->type, true);
    return object;
}

void *stw_sim_peek(stow_sim *sim, VkObjectType type, uint64_t id)
{
    type = stw_sim_own_type(type);
    const uint64_t *found =
        id && (uint32_t)type < SIM_OBJECT_TYPES ? stw_map_find(&sim->objects[type], id) : NULL;
    return found ? (void *)(uintptr_t)*found : NULL;
}

void *stw_sim_find(stow_sim *sim, VkObjectType type, uint64_t id)
{
    void *object = stw_sim_peek(sim, type, id);
    SIM_REQUIRE(sim, object, UNKNOWN_HANDLE, "0x%" PRIx64 " is not a live %s", id, type_name(type));
    return object;
}

void *stw_sim_retain(void *object)
{
    if (object)
        ((sim_object *)object)->references++;
    return object;
}

void stw_sim_drop(stow_sim *sim, void *object)
{
    for (sim_object *head = object; head && --head->references == 0;) {
        sim_object *base = head->base;
        if (head->class_of->on_release)
            head->class_of->on_release(sim, head);
        stw_release_string(&sim->host, head->name);
        stw_sim_recycle(sim, head, head->class_of->size);
        head = base;
    }
}

void stw_sim_destroy_object(stow_sim *sim, sim_object *object)
{
    SIM_REQUIRE(sim, !object->pending, DESTROYED_IN_USE, "submitted work still uses %s",
                SIM_LABEL(object));
    stw_map_remove(&sim->objects[object->class_of->type], object->id);
    count(sim, object->class_of->type, false);
    object->dead = true;
    if (object->class_of->on_destroy)
        object->class_of->on_destroy(sim, object);
    stw_sim_drop(sim, object);
}

bool stw_sim_destroy_id(stow_sim *sim, VkObjectType type, uint64_t id)
{
    sim_object *object = id ? stw_sim_find(sim, type, id) : NULL;
    if (!object)
        return false;
    stw_sim_destroy_object(sim, object);
    return true;
}

static void destroy_all(stow_sim *sim, VkObjectType type)
{
    stw_map *map = &sim->objects[type];
    /* A removal shifts later entries back, so each slot is emptied before the next. */
    for (size_t at = 0; map->count; at = (at + 1) % map->capacity) {
        while (map->entries[at].key) {
            sim_object *object = (sim_object *)(uintptr_t)map->entries[at].value;
            SIM_REQUIRE(sim, type == VK_OBJECT_TYPE_QUEUE, LEAK, "%s is still alive",
                        SIM_LABEL(object));
            stw_sim_destroy_object(sim, object);
        }
    }
}

void stw_sim_destroy_leaks(stow_sim *sim)
{
    /* Pools take their members with them, and claims go before their memory. */
    destroy_all(sim, VK_OBJECT_TYPE_DESCRIPTOR_POOL);
    for (int type = SIM_OBJECT_TYPES - 1; type > 0; type--)
        destroy_all(sim, (VkObjectType)type);
    for (int type = 0; type < SIM_OBJECT_TYPES; type++)
        stw_map_release(&sim->objects[type], &sim->host);
    stw_map_release(&sim->accels_by_address, &sim->host);
    release_spare_blocks(sim);
}

bool stow_sim_is_live(stow_sim *sim, VkObjectType type, uint64_t handle)
{
    stw_sim_lock(sim, __func__);
    const bool live = stw_sim_peek(sim, type, handle) != NULL;
    stw_sim_unlock(sim);
    return live;
}

const char *stow_sim_get_object_name(stow_sim *sim, VkObjectType type, uint64_t handle)
{
    stw_sim_lock(sim, __func__);
    const sim_object *object = stw_sim_peek(sim, type, handle);
    const char *name = object ? object->name : NULL;
    stw_sim_unlock(sim);
    return name;
}

static VkResult rename_object(stow_sim *sim, const VkDebugUtilsObjectNameInfoEXT *info)
{
    const VkObjectType type = info->objectType;
    if ((type > VK_OBJECT_TYPE_DEVICE && type <= VK_OBJECT_TYPE_COMMAND_POOL) ||
        (type == VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR && !sim->over_real)) {
        sim_object *object = stw_sim_find(sim, type, info->objectHandle);
        if (!object)
            return SIM_REFUSED;
        const bool named = info->pObjectName && *info->pObjectName;
        char *name = named ? stw_copy_string(&sim->host, info->pObjectName) : NULL;
        if (named && !name)
            return VK_ERROR_OUT_OF_HOST_MEMORY;
        stw_release_string(&sim->host, object->name);
        object->name = name;
    }
    const bool only_here = type == VK_OBJECT_TYPE_DEVICE_MEMORY || type == VK_OBJECT_TYPE_FENCE ||
                           type == VK_OBJECT_TYPE_SEMAPHORE;
    if (only_here || !sim->real.vkSetDebugUtilsObjectNameEXT)
        return VK_SUCCESS;
    return sim->real.vkSetDebugUtilsObjectNameEXT(sim->handles.device, info);
}

static VKAPI_ATTR VkResult VKAPI_CALL set_object_name(VkDevice device,
                                                      const VkDebugUtilsObjectNameInfoEXT *info)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkSetDebugUtilsObjectNameEXT);
    return stw_sim_leave(sim, fault ? fault : rename_object(sim, info));
}

void stw_sim_add_naming(sim_functions *table)
{
    table->vkSetDebugUtilsObjectNameEXT = set_object_name;
}
