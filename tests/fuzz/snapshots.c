/* What `stowage report` reads. One reader takes both kinds; each has a corpus of its own. */
#include "report/reader.h"
#include "support/scratch.h"
#include "targets.h"
#include "tools/vma_dump_sample.h"

#include <string.h>

static bool read_snapshot(const uint8_t *bytes, size_t size)
{
    report_error error;
    json_t *snapshot = report_read_bytes(bytes, size, &error);
    assert_int_equal(!snapshot, error.result != STOW_OK);
    assert_int_equal(!snapshot, error.cause[0] != '\0');
    if (!snapshot)
        return false;
    /* What goes into the page is a snapshot itself, and in proportion to the file. */
    char *text = json_dumps(snapshot, JSON_COMPACT);
    assert_non_null(text);
    assert_true(strlen(text) <= 8 * size);
    json_t *again = report_read_bytes(text, strlen(text), &error);
    assert_true(json_equal(snapshot, again));
    free(text);
    json_decref(again);
    json_decref(snapshot);
    return true;
}

static void seed_snapshots(fuzz_sink sink)
{
    stw_file_contents file =
        read_file(SOURCE_DIR "/tests/inspect/fixtures/snapshot-version-1.json");
    sink(file.bytes, file.size);
    release_file(&file);
}

const fuzz_target fuzz_snapshot = {
    .name = "snapshot", .read = read_snapshot, .seed = seed_snapshots};

static void seed_dumps(fuzz_sink sink)
{
    sink(vma_dump, sizeof vma_dump);
    uint8_t utf16[2 * sizeof vma_dump] = {0};
    for (size_t at = 0; at < sizeof vma_dump; at++)
        utf16[2 * at] = (uint8_t)vma_dump[at];
    sink(utf16, sizeof utf16);
}

const fuzz_target fuzz_vma_dump = {.name = "vma_dump", .read = read_snapshot, .seed = seed_dumps};
