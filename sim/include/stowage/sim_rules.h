/* The rules that the simulated device checks. */
#ifndef STOWAGE_SIM_RULES_H
#define STOWAGE_SIM_RULES_H

/* One list gives both the enumerators, such as STOW_SIM_RULE_OVERLAP, and their names. */
#define STOW_SIM_RULES(X)                                                                          \
    /* A handle is null, of another type, or its object is gone. */                                \
    X(UNKNOWN_HANDLE)                                                                              \
    /* A zero size, an index out of range, or the like. */                                         \
    X(INVALID_PARAMETER)                                                                           \
    /* A flag or structure needs a feature that is off. */                                         \
    X(FEATURE_NOT_ENABLED)                                                                         \
    /* Two threads are in calls on one memory, resource, queue, pool or fence. */                  \
    X(CONCURRENT_USE)                                                                              \
    /* An object or claim outlives the device. */                                                  \
    X(LEAK)                                                                                        \
    /* Protected, device-coherent or tile memory is allocated without its feature. */              \
    X(TYPE_NOT_ENABLED)                                                                            \
    /* maxMemoryAllocationCount is exceeded. */                                                    \
    X(ALLOCATION_COUNT)                                                                            \
    /* The size is zero, or above the heap's or maxMemoryAllocationSize. */                        \
    X(ALLOCATION_SIZE)                                                                             \
    /* The size is zero or above maxBufferSize. */                                                 \
    X(BUFFER_SIZE)                                                                                 \
    /* maxSamplerAllocationCount is exceeded. */                                                   \
    X(SAMPLER_COUNT)                                                                               \
    /* A transient image has a usage other than attachment. */                                     \
    X(TRANSIENT_USAGE)                                                                             \
    /* A priority is outside 0 to 1. */                                                            \
    X(PRIORITY_RANGE)                                                                              \
    /* A resource or claim does not fit in its memory. */                                          \
    X(BIND_RANGE)                                                                                  \
    /* Its offset is not a multiple of its alignment. */                                           \
    X(BIND_ALIGNMENT)                                                                              \
    /* The memory's type is not among those that it allows. */                                     \
    X(BIND_TYPE)                                                                                   \
    /* It is bound already. */                                                                     \
    X(BIND_TWICE)                                                                                  \
    /* It requires dedicated memory and is bound to other memory. */                               \
    X(DEDICATED_REQUIRED)                                                                          \
    /* Dedicated memory has the wrong size, resource or offset. */                                 \
    X(DEDICATED_MISMATCH)                                                                          \
    /* A device address lacks its usage or allocation flag. */                                     \
    X(DEVICE_ADDRESS)                                                                              \
    /* Linear and optimal neighbours share a page of bufferImageGranularity. */                    \
    X(GRANULARITY)                                                                                 \
    /* Two live resources or claims overlap where aliasing was not allowed. */                     \
    X(OVERLAP)                                                                                     \
    /* A claim shares a non-coherent atom with a neighbour. */                                     \
    X(SHARED_ATOM)                                                                                 \
    /* Memory is freed while a claim in it is live. */                                             \
    X(FREED_UNDER_CLAIM)                                                                           \
    /* Memory is mapped already. */                                                                \
    X(MAP_TWICE)                                                                                   \
    /* Memory is not host-visible, or the range to map lies outside it. */                         \
    X(MAP_RANGE)                                                                                   \
    /* What is unmapped, flushed, invalidated or read is not mapped. */                            \
    X(NOT_MAPPED)                                                                                  \
    /* A range to flush or invalidate is not made of whole atoms. */                               \
    X(ATOM_ALIGNMENT)                                                                              \
    /* The handle types of a resource, its memory or an export disagree. */                        \
    X(EXTERNAL_HANDLE_TYPE)                                                                        \
    /* An import has the wrong size, type or alignment. */                                         \
    X(EXTERNAL_IMPORT)                                                                             \
    /* A resource is used before it has memory, or a hardware buffer's image is asked its size. */ \
    X(NOT_BOUND)                                                                                   \
    /* A resource lacks the usage flag for what is done with it. */                                \
    X(MISSING_USAGE)                                                                               \
    /* A format does not support what is done with it. */                                          \
    X(FORMAT_FEATURE)                                                                              \
    /* A view's format or type does not suit its image. */                                         \
    X(VIEW_MISMATCH)                                                                               \
    /* A region or subresource lies outside its resource. */                                       \
    X(REGION_BOUNDS)                                                                               \
    /* An offset, size or extent is not in whole blocks or words. */                               \
    X(REGION_ALIGNMENT)                                                                            \
    /* A command's destinations overlap its sources or each other. */                              \
    X(REGION_OVERLAP)                                                                              \
    /* Aspects, sample counts or formats do not suit the command. */                               \
    X(REGION_MISMATCH)                                                                             \
    /* A command, stage or command buffer does not suit the queue's family. */                     \
    X(QUEUE_CAPABILITY)                                                                            \
    /* A region ignores minImageTransferGranularity. */                                            \
    X(TRANSFER_GRANULARITY)                                                                        \
    /* A barrier names an access that none of its stages performs. */                              \
    X(BARRIER_ACCESS)                                                                              \
    /* A subresource is not in the stated layout, or that layout is not allowed. */                \
    X(LAYOUT)                                                                                      \
    /* Contents cross queue families without a matching release and acquire. */                    \
    X(OWNERSHIP)                                                                                   \
    /* A read lacks a memory dependency on an earlier write. */                                    \
    X(READ_AFTER_WRITE)                                                                            \
    /* A write lacks a memory dependency on an earlier write. */                                   \
    X(WRITE_AFTER_WRITE)                                                                           \
    /* A write lacks an execution dependency on an earlier read. */                                \
    X(WRITE_AFTER_READ)                                                                            \
    /* The host reads what the GPU wrote with no barrier, wait or invalidation. */                 \
    X(HOST_READ)                                                                                   \
    /* The host writes or transitions an image before the GPU is done with its memory. */          \
    X(HOST_WRITE)                                                                                  \
    /* The GPU reads bytes that the host wrote and did not flush. */                               \
    X(UNFLUSHED_WRITE)                                                                             \
    /* A timeline is signalled with a value that does not increase. */                             \
    X(TIMELINE_ORDER)                                                                              \
    /* A binary semaphore is waited on with no signal, or signalled twice. */                      \
    X(SEMAPHORE_STATE)                                                                             \
    /* A fence is submitted while signalled or pending, or reset while pending. */                 \
    X(FENCE_STATE)                                                                                 \
    /* A command buffer is recorded, reset or submitted in the wrong state. */                     \
    X(COMMAND_BUFFER_STATE)                                                                        \
    /* Something that pending work uses is destroyed, freed or reset. */                           \
    X(DESTROYED_IN_USE)                                                                            \
    /* Submitted work uses something that is gone or was never written. */                         \
    X(USES_DESTROYED)                                                                              \
    /* A descriptor that recorded or pending work uses is rewritten. */                            \
    X(DESCRIPTOR_IN_USE)                                                                           \
    /* A buffer descriptor or dynamic offset is misaligned or too large. */                        \
    X(DESCRIPTOR_RANGE)

#define STOW_SIM_RULE_ENUMERATOR(name) STOW_SIM_RULE_##name,
typedef enum stow_sim_rule {
    STOW_SIM_RULE_ANY,
    STOW_SIM_RULES(STOW_SIM_RULE_ENUMERATOR) STOW_SIM_RULE_COUNT
} stow_sim_rule;
#undef STOW_SIM_RULE_ENUMERATOR

#endif
