/* Misuse checks, chosen by stow_desc::checks, and the context's own trace.
 *
 * A check that fires gives the log callback an error, STOW_ERROR_CHECK_FAILED, that names the
 * allocation, and the program goes on. Stale ids and double frees are errors whatever is chosen.
 * Every function here may be called from any thread, and keeps no pointer from its arguments. */
#ifndef STOWAGE_CHECKS_H
#define STOWAGE_CHECKS_H

#include <stowage/timeline.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum stow_check_bits {
    /* Margins before and after each allocation in mapped memory, verified when it is freed. They
     * count as rounding. Memory that must be dedicated, or is external, has none. */
    STOW_CHECK_GUARDS = 1 << 0,
    /* The same in memory that is not mapped, unless it is protected, exportable or in a capped
     * pool. The margins are filled and read back by flushes, so freed memory, and with it the
     * blocks of a destroyed pool, stays taken until a later flush has completed. */
    STOW_CHECK_DEVICE_GUARDS = 1 << 1,
    /* Fills mapped memory with STOW_FRESH_BYTE when allocated and STOW_FREED_BYTE when freed. The
     * last 16 MiB freed are held back, and verified for writes after the free. */
    STOW_CHECK_PATTERNS = 1 << 2,
    /* At each destruction, asks the driver whether the work that it had to wait for is complete. */
    STOW_CHECK_COMPLETION = 1 << 3,
    /* stow_check_structures in every frame. */
    STOW_CHECK_STRUCTURES = 1 << 4,
    /* stow_transients_begin_pass fills each transient as it takes over its memory: a buffer with
     * STOW_FRESH_BYTE, and an image that can be cleared with magenta, or a depth of 0.5. */
    STOW_CHECK_TRANSIENTS = 1 << 5,
    STOW_CHECK_ALL = (1 << 6) - 1
} stow_check_bits;

#define STOW_FRESH_BYTE 0xCDU
#define STOW_FREED_BYTE 0xDDU
#define STOW_GUARD_BYTE 0xFDU

/* How many checks have fired. */
STOW_API uint64_t stow_get_checks_fired(stow_context *context);

/* Verifies every margin and all memory that is held back. Where that needs readbacks, it returns
 * STOW_TRY_AGAIN: flush, let that complete, and call again. A damaged margin is reported once.
 * Errors: CHECK_FAILED. */
STOW_API stow_result stow_check_guards(stow_context *context);

/* Walks the allocator's structures, during which other threads' calls wait. It works whatever
 * checks are chosen. Errors: CHECK_FAILED. */
STOW_API stow_result stow_check_structures(stow_context *context);

/* For STOW_CHECK_COMPLETION, and otherwise free: says that the GPU uses an allocation until
 * `point`, so that freeing it any sooner, by whatever way, is caught. Uses add up, on as many as
 * four timelines at once. */
STOW_API void stow_check_use(stow_context *context, stow_allocation allocation, stow_point point);

/* Writes a `mark` line into stow_desc::trace, if that is set. */
STOW_API void stow_trace_mark(stow_context *context, const char *label);

#ifdef __cplusplus
}
#endif
#endif
