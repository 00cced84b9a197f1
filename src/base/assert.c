#include "base/assert.h"

#include "base/compiler.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    /* Every shard of the allocator at once, and room for the rest. */
    MOST_HELD = 64
};

/* In the order of taking, so that ranks never fall. */
static STW_THREAD_LOCAL struct {
    const void *locks[MOST_HELD];
    uint8_t ranks[MOST_HELD];
    uint32_t count;
} held;

void stw_assertion_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}

uint8_t stw_highest_rank_held(void)
{
    return held.count ? held.ranks[held.count - 1] : 0;
}

static uint32_t place_of(const void *lock)
{
    uint32_t at = 0;
    while (at < held.count && held.locks[at] != lock)
        at++;
    return at;
}

bool stw_is_held(const void *lock)
{
    return place_of(lock) < held.count;
}

void stw_note_lock(const void *lock, uint8_t rank)
{
    if (!rank)
        return;
    if (rank < stw_highest_rank_held() || stw_is_held(lock) || held.count == MOST_HELD) {
        char text[64];
        snprintf(text, sizeof text, "lock order: rank %u taken under rank %u", rank,
                 stw_highest_rank_held());
        stw_assertion_failed(__FILE__, __LINE__, text);
    }
    held.locks[held.count] = lock;
    held.ranks[held.count++] = rank;
}

void stw_note_unlock(const void *lock, uint8_t rank)
{
    if (!rank)
        return;
    if (!stw_is_held(lock))
        stw_assertion_failed(__FILE__, __LINE__, "a lock is released by the thread that holds it");
    for (uint32_t at = place_of(lock); at + 1 < held.count; at++) {
        held.locks[at] = held.locks[at + 1];
        held.ranks[at] = held.ranks[at + 1];
    }
    held.count--;
}
