#include "soak/verdict.h"

#include "soak/episode.h"
#include "soak/folder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME(name) #name,
static const char *const names[TALLIES] = {OPERATIONS(NAME) EVENTS(NAME)};

static stw_atomic_u64 totals[TALLIES];
static stw_atomic_u64 total_operations;

static STW_THREAD_LOCAL uint64_t counts[TALLIES];
static STW_THREAD_LOCAL bool injected;
static STW_THREAD_LOCAL bool may_exceed_staging;
static STW_THREAD_LOCAL bool must_finish;
static STW_THREAD_LOCAL stow_result allowed;
static STW_THREAD_LOCAL char last_error[512];

void fail(const char *format, ...)
{
    /* Never released, so that only the first failure is told. */
    static stw_spinlock telling;
    stw_spinlock_lock(&telling);
    va_list arguments;
    va_start(arguments, format);
    printf("FAILED: ");
    vprintf(format, arguments);
    va_end(arguments);
    printf("\nSeed %" PRIu64 ". Repeat with: stowage_soak", options.seed);
    for (char **argument = options.arguments; *argument; argument++)
        printf(" %s", *argument);
    if (stw_load(&episode_number) && !options.only_episode)
        printf(" --only-episode %u", (unsigned)stw_load(&episode_number));
    printf("\n");
    fflush(stdout);
    remove_folder();
    _Exit(EXIT_FAILURE);
}

void require_same(stw_atomic_u64 *first, uint64_t given, const char *what)
{
    uint64_t known = 0;
    require(given && (stw_compare_exchange(first, &known, given) || known == given),
            "one description has given more than one %s", what);
}

void count(tally what)
{
    counts[what]++;
}

void hand_in_counts(void)
{
    uint64_t operations = 0;
    for (tally what = 0; what < TALLIES; what++) {
        if (counts[what])
            stw_fetch_add(&totals[what], counts[what]);
        operations += what < FIRST_EVENT || what == EVENT_refusals ? counts[what] : 0;
        counts[what] = 0;
    }
    stw_fetch_add(&total_operations, operations);
}

uint64_t operations_handed_in(void)
{
    return stw_load(&total_operations);
}

uint64_t total_of(tally what)
{
    return stw_load(&totals[what]);
}

static void print_table(const char *title, tally first, tally end)
{
    printf("%s", title);
    for (tally what = first; what < end; what++)
        printf("%s  %-24s %9" PRIu64, (what - first) % 3 ? "" : "\n", names[what],
               stw_load(&totals[what]));
    printf("\n");
}

void print_counts(void)
{
    print_table("Operations, without those refused:", 0, FIRST_EVENT);
    print_table("Events:", FIRST_EVENT, TALLIES);
}

const char *find_missing(bool (*is_possible)(tally what))
{
    for (tally what = 0; what < TALLIES; what++)
        if (!stw_load(&totals[what]) && is_possible(what))
            return names[what];
    return NULL;
}

void note_injected(tally event)
{
    count(event);
    injected = true;
}

void note_upload_at_once(size_t size)
{
    may_exceed_staging = size > SMALLEST_RING && episode.staging_cap;
}

void note_patient_upload(void)
{
    must_finish = !episode.staging_cap && !episode.plan.squeezed;
}

void note_allowed(stow_result error)
{
    allowed = error;
}

static bool has_cause(stow_result result)
{
    switch (result) {
    case STOW_OK: return true;
    case STOW_TRY_AGAIN: return !must_finish;
    case STOW_ERROR_OUT_OF_HOST_MEMORY: return injected;
    case STOW_ERROR_OUT_OF_DEVICE_MEMORY: return injected || episode.plan.squeezed;
    case STOW_ERROR_OVER_CAP: return may_exceed_staging || episode.plan.squeezed;
    case STOW_ERROR_DEVICE_LOST: return is_lost();
    default: return result == allowed;
    }
}

stow_result judge(tally operation, stow_result result)
{
    require(has_cause(result), "stow_%s: %s, without cause: %s", names[operation],
            stow_result_string(result), last_error);
    require(result >= STOW_OK || last_error[0], "stow_%s: %s, without a message", names[operation],
            stow_result_string(result));
    /* These answer "not yet" in the course of their work. */
    const bool is_poll = operation == OP_readback_get_data || operation == OP_plan_moves ||
                         operation == OP_compact || operation == OP_check_guards;
    count(result == STOW_OK || (result == STOW_TRY_AGAIN && is_poll) ? operation : EVENT_refusals);
    injected = may_exceed_staging = must_finish = false;
    allowed = STOW_OK;
    last_error[0] = '\0';
    return result;
}

void judge_exactly(tally operation, stow_result result, stow_result expected)
{
    require(result == expected, "stow_%s: %s, and not %s: %s", names[operation],
            stow_result_string(result), stow_result_string(expected), last_error);
    count(operation);
}

void judge_message(void *user, stow_log_level level, stow_result result, const char *message)
{
    (void)user;
    require(result != STOW_ERROR_CHECK_FAILED, "a check fired: %s", message);
    if (level == STOW_LOG_ERROR)
        snprintf(last_error, sizeof last_error, "%s", message);
    require(level != STOW_LOG_WARNING || !episode.closing, "leak: %s", message);
}
