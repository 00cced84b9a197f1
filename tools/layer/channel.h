/* What the layer, inside the recorded program, tells `stowage record`.
 *
 * A process connects to the socket in the recorder's folder, and is answered with the name of a
 * file there, which both map as a channel_ring. An event then costs no system call, and outlives a
 * kill. When the ring is full the layer sends one byte, and gets one back once it has been read.
 * The socket's closing tells either side that the other is gone. */
#ifndef TOOLS_LAYER_CHANNEL_H
#define TOOLS_LAYER_CHANNEL_H

#include "base/atomic.h"
#include "base/compiler.h"

#define CHANNEL_LAYER_NAME "VK_LAYER_STOWAGE_record"
#define CHANNEL_FOLDER_VARIABLE "STOWAGE_RECORD_FOLDER"
#define CHANNEL_SOCKET_NAME "socket"
#define CHANNEL_RING_TEMPLATE "ring-XXXXXX"
/* A power of two, so that the counters may wrap. */
#define CHANNEL_RING_EVENTS 16384U

/* An object's end is sent before the driver hears of it, and its start afterwards, so that a handle
 * which another thread is given again arrives in order. */
typedef enum channel_event_type {
    CHANNEL_DEVICE_CREATED,
    CHANNEL_DEVICE_DESTROYED,
    CHANNEL_MEMORY_ALLOCATED,
    CHANNEL_MEMORY_FREED,
    CHANNEL_RESOURCE_CREATED,
    CHANNEL_RESOURCE_BOUND,
    CHANNEL_RESOURCE_BOUND_SPARSELY,
    CHANNEL_RESOURCE_DESTROYED,
    /* These two have the usage flag that the use needs, in `resource`. */
    CHANNEL_RESOURCE_USED,
    CHANNEL_VIEW_USED,
    CHANNEL_VIEW_CREATED,
    CHANNEL_VIEW_DESTROYED,
    CHANNEL_SWAPCHAIN_CREATED,
    CHANNEL_SUBMITTED,
    CHANNEL_PRESENTED
} channel_event_type;

typedef struct channel_event {
    uint8_t type;
    /* Whether `handle` is an image's rather than a buffer's. */
    uint8_t is_image;
    /* Never zero, and differs between the devices of a process. */
    uint32_t device;
    /* Of the memory, the resource or the view. */
    uint64_t handle;
    union {
        char device_name[48];
        uint64_t viewed_image;
        struct {
            uint64_t size;
            uint32_t type;
            uint32_t flags;
        } memory;
        struct {
            uint64_t usage;
            uint32_t is_optimal;
        } resource;
        /* A sparse one has only `memory`. */
        struct {
            uint64_t memory;
            uint64_t offset;
            uint64_t size;
            uint64_t alignment;
            uint32_t plane;
        } binding;
    };
} channel_event;

typedef struct channel_ring {
    _Alignas(STW_CACHE_LINE) stw_atomic_u32 written;
    _Alignas(STW_CACHE_LINE) stw_atomic_u32 read;
    _Alignas(STW_CACHE_LINE) channel_event events[CHANNEL_RING_EVENTS];
} channel_ring;

#endif
