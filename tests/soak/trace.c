#include "soak/trace.h"

#include "base/hash.h"
#include "base/map.h"
#include "soak/episode.h"

#include <stdlib.h>

static const stow_host c_heap;
static stw_atomic_u32 writers;
/* These need no lock, if Stowage keeps its word. */
static stw_map live;
/* From each allocation that an event has announced to a digest of its place. */
static stw_map places;
static STW_THREAD_LOCAL uint64_t marks_seen;

static bool starts_with(const char *text, const char *word)
{
    return strncmp(text, word, strlen(word)) == 0;
}

static void read_line(void *user, const char *text, size_t size)
{
    (void)user;
    require(stw_fetch_add(&writers, 1) == 0, "two threads write the trace at once");
    require(size && memchr(text, '\n', size) == text + size - 1, "a trace's line is not whole");
    const char *blank = memchr(text, ' ', size);
    const uint64_t id = blank ? strtoull(blank, NULL, 10) : 0;
    if (starts_with(text, "alloc "))
        require(id && !stw_map_find(&live, id) && stw_map_put(&live, &c_heap, id, 0),
                "the trace has an allocation twice");
    if (starts_with(text, "free "))
        require(id && stw_map_remove(&live, id), "the trace frees what it has not allocated");
    marks_seen += starts_with(text, "mark two lines\n");
    stw_fetch_sub(&writers, 1);
}

static uint64_t digest_of(const stow_allocation_info *info)
{
    const uint64_t place[] = {(uint64_t)info->memory, info->offset, info->size};
    return stw_hash(place, sizeof place);
}

static void read_event(void *user, const stow_allocation_event *event)
{
    (void)user;
    require(stw_fetch_add(&writers, 1) == 0, "two threads send events at once");
    const uint64_t id = event->info->allocation.id;
    uint64_t *place = stw_map_find(&places, id);
    switch (event->kind) {
    case STOW_EVENT_ALLOCATED:
        require(!place && stw_map_put(&places, &c_heap, id, digest_of(event->info)),
                "an allocation is announced twice");
        break;
    case STOW_EVENT_MOVED:
        require(place && *place == digest_of(event->previous), "a move starts somewhere else");
        *place = digest_of(event->info);
        break;
    case STOW_EVENT_FREED:
        require(place && *place == digest_of(event->info), "a free is of another place");
        stw_map_remove(&places, id);
        break;
    }
    stw_fetch_sub(&writers, 1);
}

void start_trace(stow_desc *desc)
{
    desc->allocation_event = episode.plan.traced ? read_event : NULL;
    desc->trace = episode.plan.traced ? read_line : NULL;
}

void finish_trace(void)
{
    require(!live.count, "the trace never frees %zu allocations", live.count);
    stw_map_release(&live, &c_heap);
    require(!places.count, "no event frees %zu allocations", places.count);
    stw_map_release(&places, &c_heap);
}

void mark_trace(void)
{
    marks_seen = 0;
    ASK(trace_mark, "two\nlines");
    require(marks_seen == episode.plan.traced, "a mark is missing from the trace");
}
