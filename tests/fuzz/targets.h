/* The parsers, as both libFuzzer (fuzzer.c) and the ordinary tests (mutation_test.c) drive them. */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include "support/test.h"

#include <stdbool.h>

typedef void (*fuzz_sink)(const void *bytes, size_t size);

typedef struct fuzz_target {
    const char *name;
    /* Whether the input was accepted. Asserts what must hold of any input. */
    bool (*read)(const uint8_t *bytes, size_t size);
    /* Gives inputs that are accepted. */
    void (*seed)(fuzz_sink sink);
    /* For cmocka, around all the reads. May be NULL. */
    CMFixtureFunction set_up;
    CMFixtureFunction tear_down;
} fuzz_target;

extern const fuzz_target fuzz_trace, fuzz_replay, fuzz_profile, fuzz_pipeline_cache, fuzz_spirv,
    fuzz_dds_ktx2, fuzz_picture, fuzz_texture, fuzz_snapshot, fuzz_vma_dump;

static const fuzz_target *const fuzz_targets[] = {
    &fuzz_trace,    &fuzz_replay,  &fuzz_profile, &fuzz_pipeline_cache, &fuzz_spirv,
    &fuzz_dds_ktx2, &fuzz_picture, &fuzz_texture, &fuzz_snapshot,       &fuzz_vma_dump};

#endif
