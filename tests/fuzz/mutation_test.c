/* Runs each fuzz target over its seeds and a fixed series of their mutations. */
#include "base/array.h"
#include "base/bits.h"
#include "targets.h"

#include <string.h>

enum {
    MUTANTS = 200,
    MOST_EDITS = 3,
    LONGEST_RUN = 24
};

typedef struct input {
    uint8_t *bytes;
    size_t size;
} input;

static const stow_host heap = {0};
static STW_ARRAY(input) seeds;

static input copy_of(const void *bytes, size_t size, size_t spare)
{
    const input copy = {malloc(stw_max(size + spare, 1)), size};
    assert_non_null(copy.bytes);
    memcpy(copy.bytes, bytes, size);
    return copy;
}

static void keep_seed(const void *bytes, size_t size)
{
    const input seed = copy_of(bytes, size, 0);
    assert_true(stw_array_push(&heap, &seeds, seed));
}

static void edit(input *mutant, uint64_t *random)
{
    const size_t at = (size_t)random_below(random, mutant->size);
    const size_t rest = mutant->size - at;
    const size_t run = (size_t)stw_min(1 + random_below(random, LONGEST_RUN), rest);
    uint8_t *place = mutant->bytes + at;
    switch (random_below(random, 8)) {
    case 0: mutant->size = at; break;
    case 1:
        memmove(place, place + run, rest - run);
        mutant->size -= run;
        break;
    case 2:
        memmove(place + run, place, rest);
        mutant->size += run;
        break;
    case 3: memset(place, random_below(random, 2) ? 0xFF : 0, (size_t)stw_min(run, 4)); break;
    case 4: *place = (uint8_t)('0' + random_below(random, 10)); break;
    default: *place ^= (uint8_t)(1U << random_below(random, 8));
    }
}

static bool read_mutant(const fuzz_target *target, const input *seed, uint64_t *random)
{
    input draft = copy_of(seed->bytes, seed->size, (size_t)MOST_EDITS * LONGEST_RUN);
    for (uint64_t edits = 1 + random_below(random, MOST_EDITS); edits && draft.size; edits--)
        edit(&draft, random);
    /* With no room to spare, so that a sanitizer sees a read past the end. */
    const input mutant = copy_of(draft.bytes, draft.size, 0);
    free(draft.bytes);
    const bool accepted = target->read(mutant.bytes, mutant.size);
    free(mutant.bytes);
    return accepted;
}

static void survives_mutations(void **state)
{
    const fuzz_target *target = *state;
    seeds.count = 0;
    target->seed(keep_seed);
    assert_true(seeds.count > 0);
    for (size_t at = 0; at < seeds.count; at++)
        if (!target->read(seeds.items[at].bytes, seeds.items[at].size))
            fail_msg("seed %zu is refused", at);

    uint64_t random = 1;
    size_t accepted = 0;
    for (size_t at = 0; at < MUTANTS; at++)
        accepted += read_mutant(target, &seeds.items[at % seeds.count], &random);
    /* Otherwise the mutants reach only one side of the parser. */
    assert_in_range(accepted, 1, MUTANTS - 1);
    for (size_t at = 0; at < seeds.count; at++)
        free(seeds.items[at].bytes);
    stw_array_release(&heap, &seeds);
}

int main(void)
{
    struct CMUnitTest tests[STW_COUNT_OF(fuzz_targets)];
    for (size_t at = 0; at < STW_COUNT_OF(tests); at++) {
        const fuzz_target *target = fuzz_targets[at];
        tests[at] = (struct CMUnitTest){target->name, survives_mutations, target->set_up,
                                        target->tear_down, (void *)target};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
