/* Command pools, command buffers, and the frame around each recorded command. */
#include "work.h"

/* Slots are reused but never freed, so even a stale handle leads to its device. */
typedef struct handle_slot {
    uint32_t next_free;
    sim_dispatchable handle;
} handle_slot;

void stw_sim_release_command_handles(stow_sim *sim)
{
    stw_table_release(&sim->command_handles, &sim->host, sizeof(handle_slot));
}

static void release_recording(stow_sim *sim, sim_object *object)
{
    sim_recording *recording = (sim_recording *)object;
    for (size_t at = 0; at < recording->uses.count; at++)
        stw_sim_drop(sim, recording->uses.items[at].object);
    for (size_t at = 0; at < recording->blobs.count; at++)
        stw_release(&sim->host, recording->blobs.items[at].bytes, recording->blobs.items[at].size);
    stw_array_release(&sim->host, &recording->commands);
    stw_array_release(&sim->host, &recording->uses);
    stw_array_release(&sim->host, &recording->blobs);
}

static const sim_class recording_class = {VK_OBJECT_TYPE_COMMAND_BUFFER, sizeof(sim_recording),
                                          NULL, release_recording};

static void reset(stow_sim *sim, sim_command_buffer *buffer)
{
    sim_recording *recording = buffer->recording;
    if (!recording)
        return;
    SIM_REQUIRE(sim, !recording->object.pending, DESTROYED_IN_USE, "%s is still pending",
                SIM_LABEL(buffer));
    recording->object.dead = true;
    stw_sim_drop(sim, recording);
    buffer->recording = NULL;
}

static void on_free(stow_sim *sim, sim_object *object)
{
    sim_command_buffer *buffer = (sim_command_buffer *)object;
    reset(sim, buffer);
    stw_list_remove(&buffer->member.link);
    if (buffer->handle_index)
        stw_table_put_back(&sim->command_handles, buffer->handle_index, sizeof(handle_slot));
}

static const sim_class buffer_class = {VK_OBJECT_TYPE_COMMAND_BUFFER, sizeof(sim_command_buffer),
                                       on_free, NULL};
static const sim_class pool_class = {VK_OBJECT_TYPE_COMMAND_POOL, sizeof(sim_pool),
                                     stw_sim_empty_pool, NULL};

void stw_sim_join_pool(sim_pool *pool, sim_member *member)
{
    member->object.base = stw_sim_retain(pool);
    stw_list_push_back(&pool->members, &member->link);
}

void stw_sim_empty_pool(stow_sim *sim, sim_object *pool)
{
    stw_link *members = &((sim_pool *)pool)->members;
    while (!stw_list_is_empty(members))
        stw_sim_destroy_object(sim, &STW_OWNER_OF(members->next, sim_member, link)->object);
}

static VkResult check_pool(stow_sim *sim, const VkCommandPoolCreateInfo *info)
{
    return SIM_CHECK(sim, info->queueFamilyIndex < sim->profile.queue_family_count,
                     INVALID_PARAMETER, "there is no queue family %u", info->queueFamilyIndex)
               ? VK_SUCCESS
               : SIM_REFUSED;
}

static bool fill_pool(stow_sim *sim, sim_pool *pool, const VkCommandPoolCreateInfo *info)
{
    (void)sim;
    pool->flags = info->flags;
    pool->family = info->queueFamilyIndex;
    stw_list_init(&pool->members);
    return true;
}

SIM_DEFINE_CREATE(create_pool, CommandPool, pool_class, check_pool, fill_pool)
SIM_DEFINE_DESTROY(destroy_pool, vkDestroyCommandPool, VkCommandPool, COMMAND_POOL)

static VKAPI_ATTR VkResult VKAPI_CALL reset_pool(VkDevice device, VkCommandPool handle,
                                                 VkCommandPoolResetFlags flags)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER_ALONE(sim, vkResetCommandPool, COMMAND_POOL, SIM_ID(handle));
    sim_pool *pool = fault ? NULL : SIM_FIND(sim, COMMAND_POOL, handle);
    if (!pool)
        return stw_sim_leave(sim, fault ? fault : SIM_REFUSED);
    for (stw_link *at = pool->members.next; at != &pool->members; at = at->next)
        reset(sim, (sim_command_buffer *)STW_OWNER_OF(at, sim_member, link));
    return stw_sim_leave(sim, SIM_FORWARD_RESULT(sim, vkResetCommandPool, device, handle, flags));
}

/* Over a real device `*handle` is given, and otherwise made here. */
static bool add_buffer(stow_sim *sim, sim_pool *pool, bool secondary, VkCommandBuffer *handle)
{
    uint32_t index = 0;
    if (!sim->over_real) {
        if (!stw_table_reserve(&sim->command_handles, &sim->host, 1, sizeof(handle_slot)))
            return false;
        index = stw_table_take(&sim->command_handles, sizeof(handle_slot));
        handle_slot *slot = stw_table_at(&sim->command_handles, index, sizeof(handle_slot));
        slot->handle = stw_sim_dispatchable(sim);
        *handle = (VkCommandBuffer)&slot->handle;
    }
    sim_command_buffer *buffer = stw_sim_create_object(sim, &buffer_class, SIM_POINTER_ID(*handle));
    if (!buffer) {
        if (index)
            stw_table_put_back(&sim->command_handles, index, sizeof(handle_slot));
        return false;
    }
    buffer->secondary = secondary;
    buffer->handle_index = index;
    stw_sim_join_pool(pool, &buffer->member);
    return true;
}

static VkResult allocate(stow_sim *sim, const VkCommandBufferAllocateInfo *info,
                         VkCommandBuffer *handles)
{
    VkDevice device = sim->handles.device;
    sim_pool *pool = SIM_FIND(sim, COMMAND_POOL, info->commandPool);
    const VkResult result =
        pool ? SIM_FORWARD_RESULT(sim, vkAllocateCommandBuffers, device, info, handles)
             : SIM_REFUSED;
    if (result != VK_SUCCESS)
        return result;
    for (uint32_t made = 0; made < info->commandBufferCount; made++) {
        if (add_buffer(sim, pool, info->level == VK_COMMAND_BUFFER_LEVEL_SECONDARY, &handles[made]))
            continue;
        while (made--)
            stw_sim_destroy_id(sim, VK_OBJECT_TYPE_COMMAND_BUFFER, SIM_POINTER_ID(handles[made]));
        SIM_FORWARD(sim, vkFreeCommandBuffers, device, info->commandPool, info->commandBufferCount,
                    handles);
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    return VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL allocate_buffers(VkDevice device,
                                                       const VkCommandBufferAllocateInfo *info,
                                                       VkCommandBuffer *handles)
{
    stow_sim *sim = stw_sim_of(device);
    VkResult result =
        SIM_ENTER_ALONE(sim, vkAllocateCommandBuffers, COMMAND_POOL, SIM_ID(info->commandPool));
    result = result ? result : allocate(sim, info, handles);
    if (result != VK_SUCCESS)
        memset(handles, 0, info->commandBufferCount * sizeof *handles);
    return stw_sim_leave(sim, result);
}

static sim_command_buffer *find_buffer(stow_sim *sim, VkCommandBuffer handle)
{
    return stw_sim_find(sim, VK_OBJECT_TYPE_COMMAND_BUFFER, SIM_POINTER_ID(handle));
}

static sim_pool *pool_of(const sim_command_buffer *buffer)
{
    return (sim_pool *)buffer->member.object.base;
}

static VKAPI_ATTR void VKAPI_CALL free_buffers(VkDevice device, VkCommandPool pool, uint32_t count,
                                               const VkCommandBuffer *handles)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER_ALONE(sim, vkFreeCommandBuffers, COMMAND_POOL, SIM_ID(pool));
    for (uint32_t at = 0; at < count; at++) {
        sim_command_buffer *buffer = handles[at] ? find_buffer(sim, handles[at]) : NULL;
        if (!buffer || !SIM_CHECK(sim, pool_of(buffer)->object.id == SIM_ID(pool),
                                  INVALID_PARAMETER, "%s is from another pool", SIM_LABEL(buffer)))
            continue;
        stw_sim_destroy_object(sim, &buffer->member.object);
        SIM_FORWARD(sim, vkFreeCommandBuffers, device, pool, 1, &handles[at]);
    }
    stw_sim_unlock(sim);
}

/* Enters a call on a command buffer. `*buffer` is set only on success. */
static VkResult enter(stow_sim *sim, sim_function function, VkCommandBuffer handle,
                      sim_command_buffer **buffer)
{
    const VkResult fault =
        stw_sim_enter(sim, function, VK_OBJECT_TYPE_COMMAND_BUFFER, SIM_POINTER_ID(handle));
    *buffer = fault ? NULL : find_buffer(sim, handle);
    return fault || *buffer ? fault : SIM_REFUSED;
}

static void reset_alone(stow_sim *sim, sim_command_buffer *buffer)
{
    SIM_REQUIRE(sim, pool_of(buffer)->flags & VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                COMMAND_BUFFER_STATE, "%s can only be reset with its pool", SIM_LABEL(buffer));
    reset(sim, buffer);
}

static VKAPI_ATTR VkResult VKAPI_CALL reset_buffer(VkCommandBuffer handle,
                                                   VkCommandBufferResetFlags flags)
{
    stow_sim *sim = stw_sim_of(handle);
    sim_command_buffer *buffer;
    const VkResult result = enter(sim, SIM_vkResetCommandBuffer, handle, &buffer);
    if (!buffer)
        return stw_sim_leave(sim, result);
    reset_alone(sim, buffer);
    return stw_sim_leave(sim, SIM_FORWARD_RESULT(sim, vkResetCommandBuffer, handle, flags));
}

static VKAPI_ATTR VkResult VKAPI_CALL begin_buffer(VkCommandBuffer handle,
                                                   const VkCommandBufferBeginInfo *info)
{
    stow_sim *sim = stw_sim_of(handle);
    sim_command_buffer *buffer;
    const VkResult result = enter(sim, SIM_vkBeginCommandBuffer, handle, &buffer);
    if (!buffer)
        return stw_sim_leave(sim, result);
    sim_recording *recording = stw_sim_alloc(sim, sizeof *recording);
    if (!recording)
        return stw_sim_leave(sim, VK_ERROR_OUT_OF_HOST_MEMORY);
    if (buffer->recording) {
        SIM_REQUIRE(sim, buffer->recording->ended, COMMAND_BUFFER_STATE, "%s is recording already",
                    SIM_LABEL(buffer));
        reset_alone(sim, buffer);
    }
    *recording = (sim_recording){
        .object = {.class_of = &recording_class, .id = SIM_POINTER_ID(handle), .references = 1},
        .stamp = ++sim->last_stamp,
        .flags = info->flags};
    buffer->recording = recording;
    return stw_sim_leave(sim, SIM_FORWARD_RESULT(sim, vkBeginCommandBuffer, handle, info));
}

static bool check_recording(stow_sim *sim, const sim_command_buffer *buffer)
{
    return buffer && SIM_CHECK(sim, buffer->recording && !buffer->recording->ended,
                               COMMAND_BUFFER_STATE, "%s is not recording", SIM_LABEL(buffer));
}

static VKAPI_ATTR VkResult VKAPI_CALL end_buffer(VkCommandBuffer handle)
{
    stow_sim *sim = stw_sim_of(handle);
    VkResult result =
        SIM_ENTER_ALONE(sim, vkEndCommandBuffer, COMMAND_BUFFER, SIM_POINTER_ID(handle));
    const sim_command_buffer *buffer = find_buffer(sim, handle);
    if (!check_recording(sim, buffer))
        return stw_sim_leave(sim, SIM_REFUSED);
    const VkResult real = SIM_FORWARD_RESULT(sim, vkEndCommandBuffer, handle);
    result = result ? result : real;
    if (result == VK_SUCCESS && buffer->recording->failed)
        result = VK_ERROR_OUT_OF_HOST_MEMORY;
    /* After a failure it is invalid: it can be begun again, but not submitted. */
    buffer->recording->ended = true;
    buffer->recording->failed = result != VK_SUCCESS;
    return stw_sim_leave(sim, result);
}

sim_recorder stw_sim_recorder(stow_sim *sim, VkCommandBuffer handle, VkQueueFlags capabilities)
{
    sim_recorder recorder = {.sim = sim};
    const sim_command_buffer *buffer = find_buffer(sim, handle);
    if (!check_recording(sim, buffer))
        return recorder;
    recorder.recording = buffer->recording;
    recorder.family = pool_of(buffer)->family;
    SIM_REQUIRE(sim, stw_sim_family(&recorder)->queueFlags & capabilities, QUEUE_CAPABILITY,
                "queue family %u cannot execute this", recorder.family);
    return recorder;
}

sim_recorder stw_sim_record(VkCommandBuffer handle, sim_function function,
                            VkQueueFlags capabilities)
{
    stow_sim *sim = stw_sim_of(handle);
    stw_sim_enter(sim, function, VK_OBJECT_TYPE_COMMAND_BUFFER, SIM_POINTER_ID(handle));
    return stw_sim_recorder(sim, handle, capabilities);
}

void stw_sim_add_use(sim_recorder *recorder, sim_use use)
{
    sim_recording *recording = recorder->recording;
    const bool plain = !use.count && !use.must_be_written;
    if (!recording || (plain && use.object->stamp == recording->stamp))
        return;
    if (!stw_array_push(&recorder->sim->host, &recording->uses, use)) {
        recording->failed = true;
        return;
    }
    stw_sim_retain(use.object);
    if (plain)
        use.object->stamp = recording->stamp;
}

void *stw_sim_use(sim_recorder *recorder, VkObjectType type, uint64_t id)
{
    sim_object *object = recorder->recording ? stw_sim_find(recorder->sim, type, id) : NULL;
    if (!object) {
        recorder->recording = NULL;
        return NULL;
    }
    const bool set = type == VK_OBJECT_TYPE_DESCRIPTOR_SET;
    stw_sim_add_use(recorder,
                    (sim_use){.object = object, .version = set ? ((sim_set *)object)->version : 0});
    return object;
}

sim_resource *stw_sim_use_resource(sim_recorder *recorder, VkObjectType type, uint64_t id,
                                   VkFlags usage)
{
    stow_sim *sim = recorder->sim;
    sim_resource *resource = stw_sim_use(recorder, type, id);
    if (!resource || !SIM_CHECK(sim, stw_sim_memory_of(resource), NOT_BOUND, "%s has no memory",
                                SIM_LABEL(resource))) {
        recorder->recording = NULL;
        return NULL;
    }
    SIM_REQUIRE(sim, (resource->usage & usage) == usage, MISSING_USAGE, "%s lacks usage 0x%x",
                SIM_LABEL(resource), usage & ~resource->usage);
    return resource;
}

void stw_sim_emit(sim_recorder *recorder, sim_command *command)
{
    if (!recorder->recording)
        return;
    command->name = recorder->sim->doing;
    command->first = !recorder->emitted;
    recorder->emitted = true;
    recorder->recording->failed |=
        !stw_array_push(&recorder->sim->host, &recorder->recording->commands, *command);
}

sim_recording *stw_sim_executable(stow_sim *sim, VkCommandBuffer handle, uint32_t family,
                                  bool secondary)
{
    const sim_command_buffer *buffer = find_buffer(sim, handle);
    if (!buffer)
        return NULL;
    sim_recording *recording = buffer->recording;
    if (!SIM_CHECK(sim, recording && recording->ended && !recording->failed, COMMAND_BUFFER_STATE,
                   "%s is not executable", SIM_LABEL(buffer)) ||
        !SIM_CHECK(sim, buffer->secondary == secondary, COMMAND_BUFFER_STATE,
                   "%s has the wrong level", SIM_LABEL(buffer)) ||
        !SIM_CHECK(sim, pool_of(buffer)->family == family, QUEUE_CAPABILITY,
                   "%s is for queue family %u, not %u", SIM_LABEL(buffer), pool_of(buffer)->family,
                   family))
        return NULL;
    SIM_REQUIRE(sim,
                !recording->submitted ||
                    !(recording->flags & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT),
                COMMAND_BUFFER_STATE, "%s was for one submit only", SIM_LABEL(buffer));
    SIM_REQUIRE(sim,
                !recording->object.pending ||
                    recording->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                COMMAND_BUFFER_STATE, "%s is pending already", SIM_LABEL(buffer));
    return recording;
}

static VKAPI_ATTR void VKAPI_CALL execute_commands(VkCommandBuffer handle, uint32_t count,
                                                   const VkCommandBuffer *secondaries)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdExecuteCommands, SIM_ANY_QUEUE);
    stow_sim *sim = recorder.sim;
    for (uint32_t index = 0; index < count && recorder.recording; index++) {
        sim_recording *inner = stw_sim_executable(sim, secondaries[index], recorder.family, true);
        if (!inner) {
            recorder.recording = NULL;
            break;
        }
        stw_sim_add_use(&recorder, (sim_use){.object = &inner->object});
        for (size_t at = 0; at < inner->uses.count; at++)
            stw_sim_add_use(&recorder, inner->uses.items[at]);
        for (size_t at = 0; at < inner->commands.count; at++)
            recorder.recording->failed |= !stw_array_push(&sim->host, &recorder.recording->commands,
                                                          inner->commands.items[at]);
    }
    SIM_FINISH(&recorder, vkCmdExecuteCommands, handle, count, secondaries);
}

void stw_sim_add_command_buffers(sim_functions *table)
{
    table->vkCreateCommandPool = create_pool;
    table->vkDestroyCommandPool = destroy_pool;
    table->vkResetCommandPool = reset_pool;
    table->vkAllocateCommandBuffers = allocate_buffers;
    table->vkFreeCommandBuffers = free_buffers;
    table->vkBeginCommandBuffer = begin_buffer;
    table->vkEndCommandBuffer = end_buffer;
    table->vkResetCommandBuffer = reset_buffer;
    table->vkCmdExecuteCommands = execute_commands;
}
