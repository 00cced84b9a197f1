/* The data of the misuse checks, the trace and the events, which exists only if one is on.
 *
 * Its lock is taken after a resource's and before the allocator's and the timelines'. It is held
 * across no allocation or free of device memory, since those come back here. */
#ifndef STW_DEBUG_STATE_H
#define STW_DEBUG_STATE_H

#include "base/map.h"
#include "memory/state.h"

#include <stowage/checks.h>
#include <stowage/inspect.h>
#include <stowage/transfer.h>

#define STW_MOST_USES 4U

typedef enum stw_side {
    STW_BEFORE,
    STW_AFTER,
    STW_SIDES
} stw_side;

/* The part of a margin that is filled. */
typedef struct stw_guard {
    /* In the VkDeviceMemory. Zero size for none. */
    VkDeviceSize offset;
    VkDeviceSize size;
    /* Where the memory is not mapped: a buffer of its own, unless the allocation is a slice. */
    VkBuffer buffer;
    stow_ticket filled;
    stow_readback readback;
} stw_guard;

/* The request behind an allocation, for the trace and the events. It follows the id. */
typedef struct stw_origin {
    /* Counts requests from 1. */
    uint64_t number;
    stow_domain domain;
    uint32_t category;
} stw_origin;

/* What is known of one place. It stays with the place when a move trades two ids. */
typedef struct stw_watch {
    stow_allocation_info info;
    stw_guard guards[STW_SIDES];
    /* A damaged margin is reported once. */
    bool damaged;
    bool in_custom_pool;
    /* Others may be sharing its bytes. */
    bool keeps_contents;
    /* The caller has freed it, and `info` has a new id. */
    bool freed;
    /* It is in the list of those to be read back, and has changed since they were asked for. */
    bool queued;
    bool stale;
    /* stow_check_guards is waiting for it. */
    bool swept;
    stw_link link;
    /* All zero for a move's destination, and for the place that a move has left. */
    stw_origin origin;
    /* The latest declared use on each timeline. Zero values are free. */
    stow_point used_until[STW_MOST_USES];
} stw_watch;

typedef struct stw_checks {
    uint32_t chosen;
    stw_mutex lock;
    /* From the ids of live allocations to their watches. */
    stw_map watches;

    /* Freed mapped memory, oldest first. */
    stw_link held_back;
    VkDeviceSize held_back_bytes;
    /* Watches whose device guards are being read back; one thread at a time works on them. */
    stw_link reading;
    bool pumping;
    /* The context is ending, and nothing more can be read back. */
    bool closed;
    /* stow_check_guards has asked for them all, when this many checks had fired. */
    bool sweeping;
    uint64_t fired_before_sweep;

    void (*trace)(void *user, const char *text, size_t size);
    void *trace_user;
    void (*allocation_event)(void *user, const stow_allocation_event *event);
    void *allocation_event_user;
    uint64_t request_count;
} stw_checks;

/* Reports that a check has fired on an allocation, which must still be live. */
STW_PRINTF(3, 4)
void stw_fire(stow_context *context, const stow_allocation_info *info, const char *format, ...);

static inline bool stw_has_device_guards(const stw_watch *watch)
{
    return !watch->info.mapped && (watch->guards[STW_BEFORE].size || watch->guards[STW_AFTER].size);
}

#endif
