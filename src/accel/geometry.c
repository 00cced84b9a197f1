/* From the caller's geometries to a job: checked, in Vulkan's terms, and holding their inputs. */
#include "accel/state.h"
#include "vulkan/names.h"

#include <inttypes.h>
#include <stowage/format.h>

enum {
    BOX_ALIGNMENT = 8,
    TRANSFORM_ALIGNMENT = 16,
    KNOWN_GEOMETRY_FLAGS =
        VK_GEOMETRY_OPAQUE_BIT_KHR | VK_GEOMETRY_NO_DUPLICATE_ANY_HIT_INVOCATION_BIT_KHR
};

/* The geometry that is being described. */
typedef struct describer {
    stow_context *context;
    const char *name;
    stw_accel_job *job;
    uint32_t index;
} describer;

#define fail_geometry(d, result, format, ...)                                                      \
    stw_fail_accel((d)->context, (d)->name, result, ", geometry %u: " format, (d)->index,          \
                   __VA_ARGS__)
#define refuse_geometry(d, ...) fail_geometry(d, STOW_ERROR_INVALID_ARGUMENT, __VA_ARGS__)

/* What a build reads of one input. */
typedef struct input_extent {
    const char *field;
    VkDeviceSize size;
    VkDeviceSize alignment;
} input_extent;

static bool is_given(const stow_accel_input *input)
{
    return input->buffer.id || input->address;
}

static stow_result hold_input(const describer *d, const stow_accel_input *input,
                              input_extent extent, VkDeviceAddress *start)
{
    stw_held_buffer held;
    const stow_result result = stw_hold_buffer(d->context, input->buffer, &held);
    if (result != STOW_OK)
        return fail_geometry(d, result, "the buffer of `%s` is %s", extent.field,
                             result == STOW_ERROR_STALE_ID ? "not live" : "a transient");
    d->job->reads_arena |= held.is_arena;
    d->job->inputs[d->job->input_count++] = held.backing;
    d->job->awaited_batch =
        stw_max(d->job->awaited_batch, stw_background_batch_of(d->context, held.backing));
    *start = held.address;
    if (STOW_ACCEL_INPUT_USAGE & ~held.usage)
        return refuse_geometry(d, "the buffer of `%s` lacks STOW_ACCEL_INPUT_USAGE", extent.field);
    if (!stw_range_fits(input->offset, extent.size, held.size))
        return refuse_geometry(
            d, "`%s` has %" PRIu64 " bytes from offset %" PRIu64 ", in a buffer of %" PRIu64,
            extent.field, extent.size, input->offset, held.size);
    return STOW_OK;
}

/* Of the inputs that are given by address, only a frame's pushes are Stowage's to keep. */
static stow_result hold_foreign_input(const describer *d, VkDeviceAddress address,
                                      VkDeviceSize size)
{
    stw_backing *push;
    const stow_result result = stw_hold_push(d->context, address, size, &push);
    d->job->reads_foreign = true;
    if (push)
        d->job->inputs[d->job->input_count++] = push;
    return result;
}

static stow_result locate_input(const describer *d, const stow_accel_input *input,
                                input_extent extent, VkDeviceOrHostAddressConstKHR *where)
{
    VkDeviceAddress start = input->address;
    if (!input->buffer.id == !input->address)
        return refuse_geometry(d, "`%s` needs either a buffer or an address", extent.field);
    const stow_result result = input->address
                                   ? hold_foreign_input(d, start + input->offset, extent.size)
                                   : hold_input(d, input, extent, &start);
    if (result != STOW_OK)
        return result;
    where->deviceAddress = start + input->offset;
    if (where->deviceAddress % extent.alignment)
        return refuse_geometry(d, "`%s` is not aligned to %" PRIu64 " bytes", extent.field,
                               extent.alignment);
    return STOW_OK;
}

/* The bytes from the start of the first element to the end of the last. `count` is not zero. */
static VkDeviceSize strided_size(uint32_t count, VkDeviceSize stride, VkDeviceSize element_size)
{
    return (count - 1) * stride + element_size;
}

/* The size of a format's components, to which its positions are aligned. */
static VkDeviceSize component_size(VkFormat format)
{
    if (format >= VK_FORMAT_R64_UINT && format <= VK_FORMAT_R64G64B64A64_SFLOAT)
        return sizeof(uint64_t);
    if (format >= VK_FORMAT_R16_UNORM && format <= VK_FORMAT_R16G16B16A16_SFLOAT)
        return sizeof(uint16_t);
    if (format >= VK_FORMAT_R8_UNORM && format <= VK_FORMAT_B8G8R8A8_SRGB)
        return sizeof(uint8_t);
    return sizeof(uint32_t);
}

static bool can_build_from(stow_context *context, VkFormat format)
{
    /* Every device has the usual one, so the driver is not asked. */
    if (format == VK_FORMAT_R32G32B32_SFLOAT)
        return true;
    if (stw_find_disabled(context->device.capabilities, &(stw_needs){.format = format}))
        return false;
    VkFormatProperties properties;
    stw_vk(context)->GetPhysicalDeviceFormatProperties(context->device.physical, format,
                                                       &properties);
    return properties.bufferFeatures &
           VK_FORMAT_FEATURE_ACCELERATION_STRUCTURE_VERTEX_BUFFER_BIT_KHR;
}

static stow_result describe_vertices(const describer *d, const stow_accel_geometry *geometry,
                                     VkAccelerationStructureGeometryTrianglesDataKHR *triangles)
{
    const VkFormat format =
        (VkFormat)stw_or_default32((uint32_t)geometry->vertex_format, VK_FORMAT_R32G32B32_SFLOAT);
    stow_format_info facts;
    if (!stow_format_get_info(format, &facts) || !can_build_from(d->context, format))
        return fail_geometry(d, STOW_ERROR_UNSUPPORTED, "the device cannot build from %s",
                             stw_format_name(format));
    if (!geometry->vertex_count)
        return refuse_geometry(d, "%s", "it has neither a vertex_count nor a box_count");
    const uint32_t stride = stw_or_default32(geometry->stride, facts.block_size);
    const input_extent extent = {"vertices",
                                 strided_size(geometry->vertex_count, stride, facts.block_size),
                                 component_size(format)};
    if (stride % extent.alignment)
        return refuse_geometry(d, "the stride of %u is no multiple of %" PRIu64, stride,
                               extent.alignment);
    triangles->vertexFormat = format;
    triangles->vertexStride = stride;
    triangles->maxVertex = geometry->vertex_count - 1;
    return locate_input(d, &geometry->vertices, extent, &triangles->vertexData);
}

static stow_result describe_indices(const describer *d, const stow_accel_geometry *geometry,
                                    VkAccelerationStructureGeometryTrianglesDataKHR *triangles)
{
    const uint32_t size = stw_or_default32(geometry->index_size, sizeof(uint32_t));
    if (size != sizeof(uint16_t) && size != sizeof(uint32_t))
        return refuse_geometry(d, "index_size is 2 or 4, not %u", size);
    triangles->indexType = size == sizeof(uint16_t) ? VK_INDEX_TYPE_UINT16 : VK_INDEX_TYPE_UINT32;
    const input_extent extent = {"indices", (VkDeviceSize)geometry->index_count * size, size};
    return locate_input(d, &geometry->indices, extent, &triangles->indexData);
}

static stow_result describe_triangles(const describer *d, const stow_accel_geometry *geometry)
{
    VkAccelerationStructureGeometryTrianglesDataKHR *triangles =
        &d->job->geometries[d->index].geometry.triangles;
    triangles->sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_TRIANGLES_DATA_KHR;
    triangles->indexType = VK_INDEX_TYPE_NONE_KHR;
    const bool is_indexed = is_given(&geometry->indices) || geometry->index_count;
    const uint32_t corners = is_indexed ? geometry->index_count : geometry->vertex_count;
    const input_extent transform = {"transform", sizeof(VkTransformMatrixKHR), TRANSFORM_ALIGNMENT};
    d->job->primitive_counts[d->index] = corners / 3;

    stow_result result = describe_vertices(d, geometry, triangles);
    if (result == STOW_OK && (!corners || corners % 3))
        result = refuse_geometry(d, "%u %s are no whole number of triangles", corners,
                                 is_indexed ? "indices" : "vertices");
    if (result == STOW_OK && is_indexed)
        result = describe_indices(d, geometry, triangles);
    if (result == STOW_OK && is_given(&geometry->transform))
        result = locate_input(d, &geometry->transform, transform, &triangles->transformData);
    return result;
}

static stow_result describe_boxes(const describer *d, const stow_accel_geometry *geometry)
{
    VkAccelerationStructureGeometryAabbsDataKHR *boxes =
        &d->job->geometries[d->index].geometry.aabbs;
    boxes->sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_AABBS_DATA_KHR;
    boxes->stride = stw_or_default32(geometry->stride, sizeof(VkAabbPositionsKHR));
    d->job->primitive_counts[d->index] = geometry->box_count;
    if (is_given(&geometry->vertices) || is_given(&geometry->indices) ||
        is_given(&geometry->transform))
        return refuse_geometry(d, "%s", "boxes have no vertices, indices or transform");
    if (boxes->stride % BOX_ALIGNMENT)
        return refuse_geometry(d, "the stride of %u is no multiple of 8", geometry->stride);
    const input_extent extent = {
        "boxes", strided_size(geometry->box_count, boxes->stride, sizeof(VkAabbPositionsKHR)),
        BOX_ALIGNMENT};
    return locate_input(d, &geometry->boxes, extent, &boxes->data);
}

static stow_result describe_geometry(const describer *d, const stow_accel_geometry *geometry)
{
    VkAccelerationStructureGeometryKHR *described = &d->job->geometries[d->index];
    described->sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_KHR;
    described->geometryType =
        geometry->box_count ? VK_GEOMETRY_TYPE_AABBS_KHR : VK_GEOMETRY_TYPE_TRIANGLES_KHR;
    described->flags = geometry->flags;
    if (geometry->flags & ~(VkGeometryFlagsKHR)KNOWN_GEOMETRY_FLAGS)
        return refuse_geometry(d, "the flags %#x are unknown", geometry->flags);
    const stow_result result =
        geometry->box_count ? describe_boxes(d, geometry) : describe_triangles(d, geometry);
    if (result == STOW_OK && described->geometryType != d->job->geometries[0].geometryType)
        return refuse_geometry(d, "%s", "one structure cannot have both triangles and boxes");
    d->job->ranges[d->index].primitiveCount = d->job->primitive_counts[d->index];
    return result;
}

stow_result stw_describe_geometries(stow_context *context, const char *name,
                                    const stow_accel_geometry *geometries, uint32_t count,
                                    stw_accel_job **job)
{
    const VkPhysicalDeviceAccelerationStructurePropertiesKHR *limits = &context->accels->limits;
    *job = NULL;
    if (!count || !geometries)
        return stw_fail_accel(context, name, STOW_ERROR_INVALID_ARGUMENT, " has no %s",
                              "geometries");
    if (count > limits->maxGeometryCount)
        return stw_fail_accel(context, name, STOW_ERROR_OVER_LIMIT,
                              " has %u geometries, and maxGeometryCount is %" PRIu64, count,
                              limits->maxGeometryCount);
    describer d = {context, name, stw_job_create(context, count), 0};
    if (!d.job)
        return stw_fail_host_memory(&context->host, "an acceleration structure");
    d.job->info.type = VK_ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR;

    stow_result result = STOW_OK;
    uint64_t primitives = 0;
    for (; result == STOW_OK && d.index < count; d.index++) {
        result = describe_geometry(&d, &geometries[d.index]);
        primitives += d.job->primitive_counts[d.index];
    }
    if (result == STOW_OK && primitives > limits->maxPrimitiveCount)
        result = stw_fail_accel(context, name, STOW_ERROR_OVER_LIMIT,
                                " has %" PRIu64 " primitives, and maxPrimitiveCount is %" PRIu64,
                                primitives, limits->maxPrimitiveCount);
    if (result == STOW_OK)
        *job = d.job;
    else
        stw_job_destroy(context, d.job);
    return result;
}

stw_geometry_shape stw_shape_of(const stw_accel_job *job, uint32_t geometry)
{
    const VkAccelerationStructureGeometryKHR *described = &job->geometries[geometry];
    const VkAccelerationStructureGeometryTrianglesDataKHR *triangles =
        &described->geometry.triangles;
    stw_geometry_shape shape = {.type = described->geometryType,
                                .flags = described->flags,
                                .primitive_count = job->primitive_counts[geometry]};
    if (shape.type == VK_GEOMETRY_TYPE_TRIANGLES_KHR) {
        shape.vertex_format = triangles->vertexFormat;
        shape.max_vertex = triangles->maxVertex;
        shape.index_type = triangles->indexType;
        shape.has_transform = triangles->transformData.deviceAddress != 0;
    }
    return shape;
}

VkDeviceSize stw_measure_job(stow_context *context, stw_accel_job *job)
{
    VkAccelerationStructureBuildSizesInfoKHR sizes = {
        .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_BUILD_SIZES_INFO_KHR};
    stw_vk(context)->GetAccelerationStructureBuildSizesKHR(
        context->device.handle, VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR, &job->info,
        job->primitive_counts, &sizes);
    const bool refits = job->info.mode == VK_BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR;
    /* Even a build that needs no scratch must be given a valid address. */
    job->scratch_size = stw_max(refits ? sizes.updateScratchSize : sizes.buildScratchSize, 1);
    return sizes.accelerationStructureSize;
}
