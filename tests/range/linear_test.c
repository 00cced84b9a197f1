#include "support/test.h"

#include <stowage/range.h>
#include <string.h>

enum {
    CAPACITY = 1000
};

typedef struct queued {
    uint64_t offset;
    uint64_t size;
    uint64_t mark;
} queued;

static bool all_free(const bool *taken, uint64_t offset, uint64_t size)
{
    return offset + size <= CAPACITY && !memchr(taken + offset, true, (size_t)size);
}

static void run_ring(uint64_t seed, uint64_t start)
{
    stow_ring ring = {.capacity = CAPACITY, .head = start, .tail = start};
    bool taken[CAPACITY] = {0};
    queued queue[CAPACITY];
    size_t first = 0;
    size_t count = 0;
    for (int step = 0; step < 20000; step++) {
        if (count && random_below(&seed, 5) < 2) {
            const queued oldest = queue[first++ % CAPACITY];
            count--;
            stow_ring_release(&ring, oldest.mark);
            stow_ring_release(&ring, oldest.mark - oldest.size);
            assert_int_equal(ring.tail, oldest.mark);
            memset(taken + oldest.offset, false, (size_t)oldest.size);
            continue;
        }
        const uint64_t size = random_size(&seed, 10);
        const uint64_t alignment = 1 + random_below(&seed, 24);
        const uint64_t used = ring.head - ring.tail;
        uint64_t offset;
        if (stow_ring_allocate(&ring, size, alignment, &offset) != STOW_OK) {
            /* The free bytes are in at most two pieces, and one of them would have done. */
            assert_true(count ? CAPACITY - used < 2 * (size + alignment) : size > CAPACITY);
            continue;
        }
        assert_int_equal(offset % alignment, 0);
        assert_true(all_free(taken, offset, size));
        memset(taken + offset, true, (size_t)size);
        queue[(first + count++) % CAPACITY] = (queued){offset, size, ring.head};
    }
}

static void ring_never_hands_out_a_byte_twice(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 5; seed++)
        run_ring(seed, seed % 2 ? 0 : UINT64_MAX - 5000);
}

static void bump_packs_tightly_and_refuses_the_rest(void **state)
{
    (void)state;
    uint64_t seed = 1;
    stow_bump bump = {.capacity = CAPACITY};
    uint64_t end = 0;
    for (int step = 0; step < 20000; step++) {
        if (!random_below(&seed, 30))
            end = bump.used = 0;
        const uint64_t size = random_size(&seed, 8);
        const uint64_t alignment = random_below(&seed, 24);
        uint64_t expected = end;
        while (alignment && expected % alignment)
            expected++;
        uint64_t offset = 0;
        const stow_result result = stow_bump_allocate(&bump, size, alignment, &offset);
        assert_result(result, expected + size <= CAPACITY ? STOW_OK : STOW_ERROR_NO_SPACE);
        if (result == STOW_OK) {
            assert_int_equal(offset, expected);
            end = expected + size;
        }
    }
}

static void absurd_requests_are_refused(void **state)
{
    (void)state;
    uint64_t offset;
    stow_ring ring = {.capacity = CAPACITY};
    stow_bump bump = {.capacity = CAPACITY, .used = 1};
    assert_result(stow_ring_allocate(&ring, 0, 1, &offset), STOW_ERROR_INVALID_ARGUMENT);
    assert_result(stow_bump_allocate(&bump, 0, 1, &offset), STOW_ERROR_INVALID_ARGUMENT);
    assert_ok(stow_ring_allocate(&ring, 1, UINT64_MAX, &offset));
    assert_result(stow_ring_allocate(&ring, UINT64_MAX, 1, &offset), STOW_ERROR_NO_SPACE);
    assert_result(stow_ring_allocate(&ring, 1, UINT64_MAX, &offset), STOW_ERROR_NO_SPACE);
    assert_result(stow_bump_allocate(&bump, UINT64_MAX, 1, &offset), STOW_ERROR_NO_SPACE);
    assert_result(stow_bump_allocate(&bump, 2, UINT64_MAX, &offset), STOW_ERROR_NO_SPACE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ring_never_hands_out_a_byte_twice),
        cmocka_unit_test(bump_packs_tightly_and_refuses_the_rest),
        cmocka_unit_test(absurd_requests_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
