/* Acceleration structures, and the queries of their sizes. No tree is built: a structure knows only
 * the sum of the words that it was built from, which copies of structures carry and copies of
 * buffers do not. Builds, copies and traces count as work in the compute stage. */
#include "work.h"

#define ACCEL VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR
#define INPUT_USAGE VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR
#define BUILD_STAGE VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT

enum {
    ACCEL_ALIGNMENT = 256,
    SCRATCH_ALIGNMENT = 128,
    MOST_PARTS = 1 << 24,
    MOST_PRIMITIVES = 1 << 29,
    /* Bytes for each primitive, beyond ACCEL_ALIGNMENT for the whole. */
    BUILT_BYTES = 128,
    COMPACTED_BYTES = 56,
    BUILD_SCRATCH_BYTES = 64,
    UPDATE_SCRATCH_BYTES = 16
};

/* A bottom level in a top level, as it was when that was built. */
typedef struct sim_instance {
    /* A reference. */
    struct sim_accel *accel;
    uint64_t version;
    uint32_t custom_index;
} sim_instance;

/* Its object's base is its buffer. */
typedef struct sim_accel {
    sim_object object;
    sim_buffer_range bytes;
    VkAccelerationStructureTypeKHR type;
    /* How often it has been written. The rest is as of the last time. */
    uint64_t version;
    VkBuildAccelerationStructureFlagsKHR flags;
    uint64_t primitives;
    uint64_t sum;
    STW_ARRAY(sim_instance) instances;
} sim_accel;

typedef struct sim_query {
    enum {
        QUERY_UNDEFINED,
        QUERY_RESET,
        QUERY_WRITTEN
    } state;
    uint64_t value;
} sim_query;

typedef struct sim_query_pool {
    sim_object object;
    sim_query *queries;
    uint32_t count;
} sim_query_pool;

static VkDeviceSize size_for(uint64_t primitives, VkDeviceSize each)
{
    return stw_align_up(ACCEL_ALIGNMENT + primitives * each, ACCEL_ALIGNMENT);
}

void stw_sim_accel_properties(VkPhysicalDeviceAccelerationStructurePropertiesKHR *out)
{
    out->maxGeometryCount = out->maxInstanceCount = MOST_PARTS - 1;
    out->maxPrimitiveCount = MOST_PRIMITIVES - 1;
    out->minAccelerationStructureScratchOffsetAlignment = SCRATCH_ALIGNMENT;
}

/* ---- Structures ---- */

/* Zero unless its buffer is bound. */
static VkDeviceAddress address_of(const sim_accel *accel)
{
    const sim_resource *buffer = accel->bytes.buffer;
    const sim_memory *memory = stw_sim_memory_of(buffer);
    return memory ? memory->address + buffer->occupant.span.begin + accel->bytes.offset : 0;
}

static void forget_instances(stow_sim *sim, sim_object *object)
{
    sim_accel *accel = (sim_accel *)object;
    for (size_t at = 0; at < accel->instances.count; at++)
        stw_sim_drop(sim, accel->instances.items[at].accel);
    stw_array_release(&sim->host, &accel->instances);
}

static const sim_class accel_class = {SIM_OBJECT_ACCEL, sizeof(sim_accel), forget_instances, NULL};

static VkResult check_accel(stow_sim *sim, const VkAccelerationStructureCreateInfoKHR *info)
{
    sim_buffer_range bytes = {SIM_FIND(sim, BUFFER, info->buffer), info->offset, info->size};
    if (!stw_sim_check_bytes(sim, &bytes))
        return SIM_REFUSED;
    SIM_REQUIRE(sim, bytes.buffer->usage & VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR,
                MISSING_USAGE, "%s cannot hold an acceleration structure", SIM_LABEL(bytes.buffer));
    SIM_REQUIRE(sim, info->offset % ACCEL_ALIGNMENT == 0, REGION_ALIGNMENT,
                "an acceleration structure cannot start at %" PRIu64, info->offset);
    return VK_SUCCESS;
}

static bool fill_accel(stow_sim *sim, sim_accel *accel,
                       const VkAccelerationStructureCreateInfoKHR *info)
{
    accel->object.base = stw_sim_retain(SIM_FIND(sim, BUFFER, info->buffer));
    accel->bytes = (sim_buffer_range){(sim_resource *)accel->object.base, info->offset, info->size};
    accel->type = info->type;
    return true;
}

SIM_DEFINE_CREATE_AS(create_accel, vkCreateAccelerationStructureKHR,
                     VkAccelerationStructureCreateInfoKHR, AccelerationStructureKHR, accel_class,
                     check_accel, fill_accel)
SIM_DEFINE_DESTROY(destroy_accel, vkDestroyAccelerationStructureKHR, VkAccelerationStructureKHR,
                   ACCELERATION_STRUCTURE_KHR)

static VKAPI_ATTR VkDeviceAddress VKAPI_CALL
get_accel_address(VkDevice device, const VkAccelerationStructureDeviceAddressInfoKHR *info)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetAccelerationStructureDeviceAddressKHR);
    const sim_accel *accel = stw_sim_find(sim, ACCEL, SIM_ID(info->accelerationStructure));
    const VkDeviceAddress address = accel ? address_of(accel) : 0;
    if (accel && SIM_CHECK(sim, address, NOT_BOUND, "%s has no memory", SIM_LABEL(accel)))
        sim->broken |= !stw_map_put(&sim->accels_by_address, &sim->host, address, accel->object.id);
    stw_sim_unlock(sim);
    return address;
}

static VKAPI_ATTR void VKAPI_CALL
get_build_sizes(VkDevice device, VkAccelerationStructureBuildTypeKHR type,
                const VkAccelerationStructureBuildGeometryInfoKHR *info, const uint32_t *counts,
                VkAccelerationStructureBuildSizesInfoKHR *sizes)
{
    (void)type;
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetAccelerationStructureBuildSizesKHR);
    uint64_t primitives = 0;
    for (uint32_t at = 0; at < info->geometryCount; at++)
        primitives += counts[at];
    sizes->accelerationStructureSize = size_for(primitives, BUILT_BYTES);
    sizes->buildScratchSize = size_for(primitives, BUILD_SCRATCH_BYTES);
    sizes->updateScratchSize = size_for(primitives, UPDATE_SCRATCH_BYTES);
    stw_sim_unlock(sim);
}

/* Checks that a command may read the structure now. */
static bool read_accel(stow_sim *sim, sim_order *order, const sim_accel *accel)
{
    const bool alive = !accel->object.dead && !accel->object.base->dead;
    if (!SIM_CHECK(sim, alive, USES_DESTROYED, "%s is gone", SIM_LABEL(accel)) ||
        !SIM_CHECK(sim, accel->version, INVALID_PARAMETER, "%s is not built", SIM_LABEL(accel)))
        return false;
    stw_sim_access(sim, order, accel->bytes.buffer, accel->bytes.offset,
                   accel->bytes.offset + accel->bytes.size, &(sim_touch){.stages = BUILD_STAGE});
    return true;
}

static void write_accel(stow_sim *sim, sim_order *order, sim_accel *accel, VkDeviceSize needed)
{
    SIM_REQUIRE(sim, needed <= accel->bytes.size, REGION_BOUNDS, "%s needs %" PRIu64 " bytes",
                SIM_LABEL(accel), needed);
    stw_sim_touch_bytes(sim, order, &accel->bytes, BUILD_STAGE, true);
    accel->version++;
}

/* ---- Building ---- */

/* The bytes at a device address, in a buffer that has this usage and is noted as used. */
static sim_buffer_range use_address(sim_recorder *recorder, VkDeviceAddress address,
                                    VkDeviceSize size, VkBufferUsageFlags usage)
{
    stow_sim *sim = recorder->sim;
    const stw_map *memories = &sim->objects[VK_OBJECT_TYPE_DEVICE_MEMORY];
    for (size_t at = 0; at < memories->capacity; at++) {
        const sim_memory *memory = (sim_memory *)(uintptr_t)memories->entries[at].value;
        if (!memories->entries[at].key || address < memory->address)
            continue;
        const uint64_t begin = address - memory->address;
        for (sim_span *span = stw_sim_spans_first(&memory->occupants[0], begin, begin + 1); span;
             span = stw_sim_spans_next(span, begin, begin + 1)) {
            const sim_object *object = &STW_OWNER_OF(span, sim_occupant, span)->object;
            if (object->class_of->type != VK_OBJECT_TYPE_BUFFER)
                continue;
            sim_buffer_range range = {
                stw_sim_use_resource(recorder, VK_OBJECT_TYPE_BUFFER, object->id, usage),
                begin - span->begin, size};
            return stw_sim_check_bytes(sim, &range) ? range : (sim_buffer_range){0};
        }
    }
    stw_sim_report(sim, STOW_SIM_RULE_DEVICE_ADDRESS, "no buffer is at %#" PRIx64, address);
    return (sim_buffer_range){0};
}

static void run_build(stow_sim *sim, sim_order *order, const sim_command *command)
{
    sim_accel *accel = command->accel.target;
    const bool refits = command->accel.source != NULL;
    if (refits)
        SIM_REQUIRE(sim,
                    accel->flags & VK_BUILD_ACCELERATION_STRUCTURE_ALLOW_UPDATE_BIT_KHR &&
                        accel->flags == command->accel.flags &&
                        accel->primitives == command->accel.count,
                    INVALID_PARAMETER, "%s was not built for this update", SIM_LABEL(accel));
    write_accel(sim, order, accel, refits ? 0 : size_for(command->accel.count, BUILT_BYTES));
    stw_sim_touch_bytes(sim, order, &command->accel.bytes, BUILD_STAGE, true);
    forget_instances(sim, &accel->object);
    accel->flags = command->accel.flags;
    accel->primitives = command->accel.count;
    accel->sum = 0;
}

static void add_instance(stow_sim *sim, sim_order *order, sim_accel *top, const uint8_t *bytes)
{
    VkAccelerationStructureInstanceKHR given;
    memcpy(&given, bytes, sizeof given);
    const VkDeviceAddress address = given.accelerationStructureReference;
    if (!address)
        return;
    const uint64_t *id = stw_map_find(&sim->accels_by_address, address);
    sim_accel *accel = id ? stw_sim_peek(sim, ACCEL, *id) : NULL;
    if (!SIM_CHECK(sim, accel, USES_DESTROYED, "no structure is at %#" PRIx64, address) ||
        !read_accel(sim, order, accel))
        return;
    const sim_instance instance = {accel, accel->version, given.instanceCustomIndex};
    if (stw_array_push(&sim->host, &top->instances, instance))
        stw_sim_retain(accel);
    else
        sim->broken = true;
}

/* Adds one input to the structure whose build has just begun. */
static void run_input(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const sim_buffer_range *input = &command->accel.bytes;
    sim_accel *accel = command->accel.target;
    const bool is_top = accel->type == VK_ACCELERATION_STRUCTURE_TYPE_TOP_LEVEL_KHR;
    stw_sim_touch_bytes(sim, order, input, BUILD_STAGE, false);
    const uint8_t *bytes =
        is_top || stw_sim_moves_bytes(sim) ? stw_sim_resource_bytes(sim, input->buffer) : NULL;
    const size_t step = is_top ? sizeof(VkAccelerationStructureInstanceKHR) : sizeof(uint32_t);
    for (VkDeviceSize at = input->offset; bytes && at + step <= input->offset + input->size;
         at += step) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        if (is_top)
            add_instance(sim, order, accel, bytes + at);
        else
            accel->sum += word;
    }
}

static void record_input(sim_recorder *recorder, sim_accel *accel, VkDeviceAddress address,
                         VkDeviceSize size)
{
    if (!size)
        return;
    sim_command command = {
        .run = run_input,
        .accel = {.target = accel, .bytes = use_address(recorder, address, size, INPUT_USAGE)}};
    if (command.accel.bytes.buffer)
        stw_sim_emit(recorder, &command);
}

static void record_geometry(sim_recorder *recorder, sim_accel *accel,
                            const VkAccelerationStructureGeometryKHR *geometry, uint64_t count)
{
    const VkAccelerationStructureGeometryDataKHR *data = &geometry->geometry;
    if (geometry->geometryType == VK_GEOMETRY_TYPE_INSTANCES_KHR) {
        record_input(recorder, accel, data->instances.data.deviceAddress,
                     count * sizeof(VkAccelerationStructureInstanceKHR));
    } else if (geometry->geometryType == VK_GEOMETRY_TYPE_AABBS_KHR) {
        record_input(recorder, accel, data->aabbs.data.deviceAddress,
                     count ? (count - 1) * data->aabbs.stride + sizeof(VkAabbPositionsKHR) : 0);
    } else {
        const VkAccelerationStructureGeometryTrianglesDataKHR *triangles = &data->triangles;
        const uint64_t index_size = triangles->indexType == VK_INDEX_TYPE_UINT16 ? 2 : 4;
        record_input(recorder, accel, triangles->vertexData.deviceAddress,
                     triangles->maxVertex * triangles->vertexStride + 3 * sizeof(float));
        if (triangles->indexType != VK_INDEX_TYPE_NONE_KHR)
            record_input(recorder, accel, triangles->indexData.deviceAddress,
                         3 * count * index_size);
        if (triangles->transformData.deviceAddress)
            record_input(recorder, accel, triangles->transformData.deviceAddress,
                         sizeof(VkTransformMatrixKHR));
    }
}

static void record_build(sim_recorder *recorder,
                         const VkAccelerationStructureBuildGeometryInfoKHR *info,
                         const VkAccelerationStructureBuildRangeInfoKHR *ranges)
{
    stow_sim *sim = recorder->sim;
    sim_accel *accel = stw_sim_use(recorder, ACCEL, SIM_ID(info->dstAccelerationStructure));
    const bool refits = info->mode == VK_BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR;
    if (!accel ||
        !SIM_CHECK(sim, accel->type == info->type, INVALID_PARAMETER, "%s is of the other level",
                   SIM_LABEL(accel)) ||
        !SIM_CHECK(sim, !refits || info->srcAccelerationStructure == info->dstAccelerationStructure,
                   INVALID_PARAMETER, "only updates in place are simulated"))
        return;
    sim_command command = {
        .run = run_build,
        .accel = {.target = accel, .source = refits ? accel : NULL, .flags = info->flags}};
    for (uint32_t at = 0; at < info->geometryCount; at++)
        command.accel.count += ranges[at].primitiveCount;
    const VkDeviceAddress scratch = info->scratchData.deviceAddress;
    SIM_REQUIRE(sim, scratch % SCRATCH_ALIGNMENT == 0, REGION_ALIGNMENT,
                "scratch cannot start at %#" PRIx64, scratch);
    command.accel.bytes = use_address(
        recorder, scratch,
        size_for(command.accel.count, refits ? UPDATE_SCRATCH_BYTES : BUILD_SCRATCH_BYTES),
        VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    if (!command.accel.bytes.buffer)
        return;
    /* The builds of one call are unordered, so each counts as a command with hazards of its own. */
    recorder->emitted = false;
    stw_sim_emit(recorder, &command);
    for (uint32_t at = 0; at < info->geometryCount; at++)
        record_geometry(recorder, accel,
                        info->pGeometries ? &info->pGeometries[at] : info->ppGeometries[at],
                        ranges[at].primitiveCount);
}

static VKAPI_ATTR void VKAPI_CALL
build_accels(VkCommandBuffer handle, uint32_t count,
             const VkAccelerationStructureBuildGeometryInfoKHR *infos,
             const VkAccelerationStructureBuildRangeInfoKHR *const *ranges)
{
    sim_recorder recorder =
        SIM_RECORD(handle, vkCmdBuildAccelerationStructuresKHR, VK_QUEUE_COMPUTE_BIT);
    for (uint32_t at = 0; at < count; at++)
        record_build(&recorder, &infos[at], ranges[at]);
    stw_sim_unlock(recorder.sim);
}

/* ---- Copying and tracing ---- */

static bool allows_compaction(stow_sim *sim, const sim_accel *accel)
{
    return SIM_CHECK(sim, accel->flags & VK_BUILD_ACCELERATION_STRUCTURE_ALLOW_COMPACTION_BIT_KHR,
                     INVALID_PARAMETER, "%s does not allow compaction", SIM_LABEL(accel));
}

static void run_accel_copy(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const sim_accel *source = command->accel.source;
    sim_accel *target = command->accel.target;
    const bool compacts = command->accel.compacts;
    if (!read_accel(sim, order, source) || (compacts && !allows_compaction(sim, source)))
        return;
    const VkDeviceSize size =
        compacts ? size_for(source->primitives, COMPACTED_BYTES) : source->bytes.size;
    write_accel(sim, order, target, size);
    sim->books.copied_bytes += size;
    target->flags = source->flags;
    target->primitives = source->primitives;
    target->sum = source->sum;
}

static VKAPI_ATTR void VKAPI_CALL copy_accel(VkCommandBuffer handle,
                                             const VkCopyAccelerationStructureInfoKHR *info)
{
    sim_recorder recorder =
        SIM_RECORD(handle, vkCmdCopyAccelerationStructureKHR, VK_QUEUE_COMPUTE_BIT);
    sim_command command = {.run = run_accel_copy,
                           .accel.compacts =
                               info->mode == VK_COPY_ACCELERATION_STRUCTURE_MODE_COMPACT_KHR};
    command.accel.source = stw_sim_use(&recorder, ACCEL, SIM_ID(info->src));
    command.accel.target = stw_sim_use(&recorder, ACCEL, SIM_ID(info->dst));
    stw_sim_emit(&recorder, &command);
    stw_sim_unlock(recorder.sim);
}

static void run_trace(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const sim_accel *accel = command->accel.source;
    if (!read_accel(sim, order, accel))
        return;
    uint64_t sum = accel->sum;
    for (size_t at = 0; at < accel->instances.count; at++) {
        const sim_instance *instance = &accel->instances.items[at];
        if (!read_accel(sim, order, instance->accel))
            continue;
        SIM_REQUIRE(sim, instance->version == instance->accel->version, INVALID_PARAMETER,
                    "%s has changed since its top level was built", SIM_LABEL(instance->accel));
        sum += (instance->custom_index + UINT64_C(1)) * instance->accel->sum;
    }
    if (command->accel.seen)
        memcpy(command->accel.seen, &sum, sizeof sum);
}

void stw_sim_record_trace(sim_recorder *recorder, const stow_sim_use *use)
{
    sim_command command = {
        .run = run_trace,
        .accel = {.source = stw_sim_use(recorder, ACCEL, use->object), .seen = use->seen}};
    stw_sim_emit(recorder, &command);
}

/* ---- Queries ---- */

static void release_queries(stow_sim *sim, sim_object *object)
{
    const sim_query_pool *pool = (sim_query_pool *)object;
    stw_release(&sim->host, pool->queries, pool->count * sizeof *pool->queries);
}

static const sim_class query_pool_class = {VK_OBJECT_TYPE_QUERY_POOL, sizeof(sim_query_pool), NULL,
                                           release_queries};

static VkResult check_query_pool(stow_sim *sim, const VkQueryPoolCreateInfo *info)
{
    if (info->queryType == VK_QUERY_TYPE_ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR)
        SIM_REQUIRE_FEATURE(sim, ACCELERATION_STRUCTURE);
    return VK_SUCCESS;
}

static bool fill_query_pool(stow_sim *sim, sim_query_pool *pool, const VkQueryPoolCreateInfo *info)
{
    pool->count = info->queryCount;
    pool->queries = pool->count ? stw_alloc(&sim->host, pool->count * sizeof *pool->queries) : NULL;
    return pool->queries || !pool->count;
}

SIM_DEFINE_CREATE(create_query_pool, QueryPool, query_pool_class, check_query_pool, fill_query_pool)
SIM_DEFINE_DESTROY(destroy_query_pool, vkDestroyQueryPool, VkQueryPool, QUERY_POOL)

/* The first of a run of queries, or NULL if the pool is NULL or lacks them. */
static sim_query *find_queries(stow_sim *sim, sim_query_pool *pool, uint32_t first, uint32_t count)
{
    if (!pool || !SIM_CHECK(sim, stw_range_fits(first, count, pool->count), REGION_BOUNDS,
                            "%s has only %u queries", SIM_LABEL(pool), pool->count))
        return NULL;
    return pool->queries + first;
}

static void run_reset(stow_sim *sim, sim_order *order, const sim_command *command)
{
    (void)sim;
    (void)order;
    for (uint64_t at = 0; at < command->accel.count; at++)
        command->accel.queries[at].state = QUERY_RESET;
}

static VKAPI_ATTR void VKAPI_CALL reset_queries(VkCommandBuffer handle, VkQueryPool pool,
                                                uint32_t first, uint32_t count)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdResetQueryPool, SIM_SHADER_QUEUE);
    sim_query *queries =
        find_queries(recorder.sim, SIM_USE(&recorder, QUERY_POOL, pool), first, count);
    if (queries)
        stw_sim_emit(&recorder, &(sim_command){.run = run_reset,
                                               .accel = {.queries = queries, .count = count}});
    SIM_FINISH(&recorder, vkCmdResetQueryPool, handle, pool, first, count);
}

static void run_measure(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const sim_accel *accel = command->accel.source;
    sim_query *query = command->accel.queries;
    SIM_REQUIRE(sim, query->state == QUERY_RESET, INVALID_PARAMETER, "a query was not reset");
    if (read_accel(sim, order, accel) && allows_compaction(sim, accel))
        *query = (sim_query){QUERY_WRITTEN, size_for(accel->primitives, COMPACTED_BYTES)};
}

static VKAPI_ATTR void VKAPI_CALL write_sizes(VkCommandBuffer handle, uint32_t count,
                                              const VkAccelerationStructureKHR *accels,
                                              VkQueryType type, VkQueryPool pool, uint32_t first)
{
    sim_recorder recorder =
        SIM_RECORD(handle, vkCmdWriteAccelerationStructuresPropertiesKHR, VK_QUEUE_COMPUTE_BIT);
    stow_sim *sim = recorder.sim;
    SIM_REQUIRE(sim, type == VK_QUERY_TYPE_ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR,
                INVALID_PARAMETER, "only compacted sizes are simulated");
    sim_query *queries = find_queries(sim, SIM_USE(&recorder, QUERY_POOL, pool), first, count);
    for (uint32_t at = 0; queries && at < count; at++) {
        sim_accel *accel = stw_sim_use(&recorder, ACCEL, SIM_ID(accels[at]));
        stw_sim_emit(&recorder,
                     &(sim_command){.run = run_measure,
                                    .accel = {.source = accel, .queries = queries + at}});
    }
    stw_sim_unlock(sim);
}

static VkResult read_queries(stow_sim *sim, const sim_query *queries, uint32_t count, char *data,
                             VkDeviceSize stride, VkQueryResultFlags flags)
{
    if (!queries || !SIM_CHECK(sim, flags == VK_QUERY_RESULT_64_BIT, INVALID_PARAMETER,
                               "only 64-bit results that are not waited for are simulated"))
        return SIM_REFUSED;
    VkResult result = VK_SUCCESS;
    for (uint32_t at = 0; at < count; at++) {
        SIM_REQUIRE(sim, queries[at].state != QUERY_UNDEFINED, INVALID_PARAMETER,
                    "a query is read that has never been reset");
        if (queries[at].state == QUERY_WRITTEN)
            memcpy(data + at * stride, &queries[at].value, sizeof queries[at].value);
        else
            result = VK_NOT_READY;
    }
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL get_query_results(VkDevice device, VkQueryPool pool,
                                                        uint32_t first, uint32_t count, size_t size,
                                                        void *data, VkDeviceSize stride,
                                                        VkQueryResultFlags flags)
{
    stow_sim *sim = stw_sim_of(device);
    VkResult result = SIM_ENTER(sim, vkGetQueryPoolResults);
    if (result == VK_SUCCESS && sim->lost)
        result = VK_ERROR_DEVICE_LOST;
    if (result == VK_SUCCESS && sim->over_real)
        result =
            sim->real.vkGetQueryPoolResults(device, pool, first, count, size, data, stride, flags);
    else if (result == VK_SUCCESS)
        result = read_queries(sim, find_queries(sim, SIM_FIND(sim, QUERY_POOL, pool), first, count),
                              count, data, stride, flags);
    return stw_sim_leave(sim, result);
}

void stw_sim_add_accels(sim_functions *table)
{
    table->vkCreateAccelerationStructureKHR = create_accel;
    table->vkDestroyAccelerationStructureKHR = destroy_accel;
    table->vkGetAccelerationStructureDeviceAddressKHR = get_accel_address;
    table->vkGetAccelerationStructureBuildSizesKHR = get_build_sizes;
    table->vkCmdBuildAccelerationStructuresKHR = build_accels;
    table->vkCmdCopyAccelerationStructureKHR = copy_accel;
    table->vkCmdWriteAccelerationStructuresPropertiesKHR = write_sizes;
    table->vkCreateQueryPool = create_query_pool;
    table->vkDestroyQueryPool = destroy_query_pool;
    table->vkCmdResetQueryPool = reset_queries;
    table->vkGetQueryPoolResults = get_query_results;
}
