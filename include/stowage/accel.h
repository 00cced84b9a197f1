/* Acceleration structures that Stowage builds, compacts, moves and destroys; see
 * docs/ray-tracing.md. They need STOW_FEATURE_ACCELERATION_STRUCTURE, device addresses, and a main
 * queue that can compute.
 *
 * Builds and updates go with the main queue's flushes: behind the transfers, and before the
 * caller's commands, which need no barrier. Stowage may submit them earlier, so submit the commands
 * that write an input before the call that reads it. Every function here may be called from any
 * thread. One that takes an id returns STOW_ERROR_STALE_ID once the structure has been destroyed.
 */
#ifndef STOWAGE_ACCEL_H
#define STOWAGE_ACCEL_H

#include <stowage/transfer.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A bottom-level or top-level structure. Zero is null. */
typedef struct stow_accel {
    uint64_t id;
} stow_accel;

/* The usages that the buffer of an input needs. */
#define STOW_ACCEL_INPUT_USAGE                                                                     \
    (VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR |                        \
     VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)

/* Bytes that a build reads. Do not overwrite them until the structure is ready and that flush has
 * been made. */
typedef struct stow_accel_input {
    /* It may be moved, resized or destroyed as soon as the call has returned, and so may a mesh if
     * it is a geometry arena's. It cannot be a transient. */
    stow_buffer buffer;
    /* Added to the start of `buffer`, or to `address`. */
    VkDeviceSize offset;
    /* In place of `buffer`: the caller's own memory, which must last until the structure's ticket
     * is reached. stow_defer waits for that. Or a push of an open frame, which is written by now;
     * Stowage keeps that. */
    VkDeviceAddress address;
} stow_accel_input;

/* Triangles, or boxes. One structure has only one of the two. */
typedef struct stow_accel_geometry {
    stow_accel_input vertices;
    uint32_t vertex_count;
    /* Of a position. Zero is VK_FORMAT_R32G32B32_SFLOAT. */
    VkFormat vertex_format;
    /* Bytes from one vertex or box to the next. Zero is packed. */
    uint32_t stride;
    /* Without these, every three vertices are a triangle. */
    stow_accel_input indices;
    uint32_t index_count;
    /* In bytes: 2 or 4. Zero is 4. */
    uint32_t index_size;
    /* An optional VkTransformMatrixKHR for the vertices. */
    stow_accel_input transform;

    /* VkAabbPositionsKHR. */
    stow_accel_input boxes;
    uint32_t box_count;

    VkGeometryFlagsKHR flags;
} stow_accel_geometry;

typedef struct stow_accel_desc {
    /* For a bottom level. Copied. */
    const stow_accel_geometry *geometries;
    uint32_t geometry_count;
    /* In their place, for a top level, which starts empty: the instances that it has room for. It
     * grows beyond that only if stow_desc::moved is set. */
    uint32_t max_instances;
    /* Zero is PREFER_FAST_TRACE and, for a bottom level, ALLOW_COMPACTION. What allows compaction
     * is compacted. A top level allows neither that nor updates. */
    VkBuildAccelerationStructureFlagsKHR flags;
    /* It does not wait for room in stow_tuning::accel_batch_size. Nor does one that is not to be
     * compacted, that allows updates, or that has an input given by address. */
    bool urgent;
    /* Where it goes, and its name and user data. With no domain or pool, it is geometry. It is
     * always device-local, and cannot be aliased or exported. One that is pinned is still
     * compacted. */
    stow_allocation_desc memory;
} stow_accel_desc;

/* A structure is the caller's until stow_accel_destroy. It is ready for the next flush's submit,
 * unless it has to wait: for its turn, for memory that is being freed, or for a background upload
 * of an input. stow_frame_begin goes on with those, as do flushes and stow_collect outside frames,
 * and stow_compact finishes them. One with an input given by address never waits:
 * the result is then STOW_TRY_AGAIN. On failure the id is null. Errors: INVALID_ARGUMENT,
 * UNSUPPORTED (a feature, or the vertex format), OVER_LIMIT (a count), OVER_CAP
 * (stow_tuning::accel_scratch_cap), DEVICE_LOST, and those of stow_allocate. */
STOW_API stow_result stow_accel_create(stow_context *context, const stow_accel_desc *desc,
                                       stow_accel *accel);

/* Refits a bottom level that has ALLOW_UPDATE to new positions, in place. All but the inputs'
 * places and strides must be as at its creation. STOW_TRY_AGAIN while the structure is not ready,
 * an input's background upload is on its way, or a scratch cap of the caller's leaves no room yet.
 * Errors: as stow_accel_create. */
STOW_API stow_result stow_accel_update(stow_context *context, stow_accel accel,
                                       const stow_accel_geometry *geometries, uint32_t count);

typedef struct stow_accel_instance {
    /* A bottom level. While that is not ready, or if it is null, no ray hits the instance. The
     * others keep their gl_InstanceID. */
    stow_accel accel;
    /* All zero is the identity. */
    VkTransformMatrixKHR transform;
    /* 24 bits each: gl_InstanceCustomIndexEXT, and the offset of its hit groups. */
    uint32_t custom_index;
    uint32_t hit_group;
    /* 8 bits. Zero is all. */
    uint32_t mask;
    VkGeometryInstanceFlagsKHR flags;
} stow_accel_instance;

/* Rebuilds a top level in place, in the next flush. The instances are copied, and stay until the
 * next such call: Stowage rebuilds the top level again whenever one of their structures becomes
 * ready, is updated or gets another address. With more instances than it has room for, it gets a
 * new handle and address, of which this call tells stow_desc::moved; the old ones show the earlier
 * instances until the open frames have completed. On failure the earlier ones stay.
 * Errors: INVALID_ARGUMENT, STALE_ID (also an instance's), OVER_LIMIT (it cannot grow),
 * DEVICE_LOST, and those of stow_allocate. */
STOW_API stow_result stow_accel_set_instances(stow_context *context, stow_accel top_level,
                                              const stow_accel_instance *instances, uint32_t count);

/* The id ends at once, and the structure when no top level has it and the GPU is done with it. A
 * null id does nothing. It cannot fail for want of memory. */
STOW_API stow_result stow_accel_destroy(stow_context *context, stow_accel accel);

/* For descriptors, and for top levels that the caller builds. Either pointer may be NULL. A top
 * level's handle and address change only when it grows. A bottom level's do, when stow_desc::moved
 * says so, and the old ones last as a moved buffer's do. Without that callback this call pins the
 * structure, which is then neither compacted nor moved. STOW_TRY_AGAIN until it is ready. Errors:
 * as stow_accel_get_info. */
STOW_API stow_result stow_accel_get_handle(stow_context *context, stow_accel accel,
                                           VkAccelerationStructureKHR *handle,
                                           VkDeviceAddress *address);

typedef struct stow_accel_info {
    /* Commands in the next flush's submit may use it. */
    bool ready;
    bool compacted;
    /* Its bytes now, which are zero until it is ready, and those that it is built in. */
    VkDeviceSize size;
    VkDeviceSize built_size;
    /* For inspection only. */
    stow_allocation allocation;
    void *user_data;
    /* Of its latest build, update or copy. */
    stow_ticket ticket;
} stow_accel_info;

/* Pins nothing. Errors: that which ended its build after it had waited. The structure then never
 * becomes ready, and is still to be destroyed. */
STOW_API stow_result stow_accel_get_info(stow_context *context, stow_accel accel,
                                         stow_accel_info *info);

#ifdef __cplusplus
}
#endif
#endif
