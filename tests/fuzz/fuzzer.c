/* The libFuzzer program that scripts/fuzz runs. STOWAGE_FUZZ_TARGET names the target, whose seeds
 * go to the folder STOWAGE_FUZZ_CORPUS. Without them it lists the targets. */
#include "base/file.h"
#include "targets.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const fuzz_target *target;
static char corpus[STW_PATH_SIZE];

static void write_seed(const void *bytes, size_t size)
{
    char name[32];
    char path[STW_PATH_SIZE];
    snprintf(name, sizeof name, "seed-%016" PRIx64, stw_hash(bytes, size));
    assert_true(stw_path_join(path, corpus, name));
    assert_true(stw_file_write(path, bytes, size, &(stw_file_error){0}));
}

static void tear_down_target(void)
{
    target->tear_down(NULL);
}

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    (void)count;
    (void)arguments;
    char name[STW_PATH_SIZE];
    const bool named = stw_environment_get("STOWAGE_FUZZ_TARGET", name);
    for (size_t at = 0; at < STW_COUNT_OF(fuzz_targets); at++) {
        if (!named)
            puts(fuzz_targets[at]->name);
        else if (strcmp(name, fuzz_targets[at]->name) == 0)
            target = fuzz_targets[at];
    }
    if (!target) {
        if (named)
            fprintf(stderr, "There is no target \"%s\".\n", name);
        exit(named ? 2 : 0);
    }
    if (target->set_up) {
        target->set_up(NULL);
        atexit(tear_down_target);
    }
    if (stw_environment_get("STOWAGE_FUZZ_CORPUS", corpus))
        target->seed(write_seed);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    target->read(bytes, size);
    return 0;
}
