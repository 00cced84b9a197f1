#include "bench.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const bench_allocator *const bench_allocators[BENCH_ALLOCATORS] = {&bench_stowage, &bench_vma,
                                                                   &bench_vma_16_mib};

static unsigned targets;
static unsigned targets_met;

static void print_problem(void *user, stow_log_level level, stow_result result, const char *message)
{
    (void)user;
    (void)result;
    if (level != STOW_LOG_INFO)
        fprintf(stderr, "stowage_bench: %s\n", message);
}

const stow_host bench_host = {.log = print_problem};

void bench_fail(const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    stw_warn(&bench_host, "%s", message);
    /* Other threads may be running. */
    _Exit(1);
}

void *bench_calloc(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        bench_fail("out of host memory");
    return memory;
}

void bench_target(bool met, const char *format, ...)
{
    targets++;
    targets_met += met;
    printf("%-8s", met ? "met" : "MISSED");
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

void bench_print_tally(void)
{
    printf("%u of %u targets met\n", targets_met, targets);
}

uint32_t bench_random_below(uint64_t *state, size_t bound)
{
    *state = stw_hash(state, sizeof *state);
    return (uint32_t)(*state % bound);
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double bench_mib(uint64_t bytes)
{
    return (double)bytes / (double)STOW_MIB(1);
}

double bench_ms_since(uint64_t start)
{
    return (double)(stw_now_ns() - start) / (double)STW_NS_PER_MS;
}

char *bench_noise(size_t size)
{
    const size_t count = size / sizeof(uint64_t) + 1;
    uint64_t *words = bench_calloc(count, sizeof *words);
    for (size_t at = 0; at < count; at++)
        words[at] = stw_hash(&at, sizeof at);
    return (char *)words;
}

typedef struct runner {
    stw_thread thread;
    void (*work)(void *user, uint32_t thread);
    void *user;
    uint32_t number;
    /* Held until every thread exists. */
    stw_spinlock *gate;
} runner;

static void run_after_gate(void *argument)
{
    const runner *self = argument;
    stw_spinlock_wait(self->gate);
    self->work(self->user, self->number);
}

uint64_t bench_in_parallel(uint32_t threads, void (*work)(void *user, uint32_t thread), void *user)
{
    runner *runners = bench_calloc(threads, sizeof *runners);
    stw_spinlock gate = {0};
    stw_spinlock_lock(&gate);
    for (uint32_t at = 1; at < threads; at++) {
        runners[at] = (runner){.work = work, .user = user, .number = at, .gate = &gate};
        if (!stw_thread_start(&runners[at].thread, run_after_gate, &runners[at]))
            bench_fail("a thread did not start");
    }
    const uint64_t start = stw_now_ns();
    stw_spinlock_unlock(&gate);
    work(user, 0);
    for (uint32_t at = 1; at < threads; at++)
        stw_thread_join(&runners[at].thread);
    free(runners);
    return start;
}

void bench_read_trace(const bench_trace *trace, void (*visit)(void *user, const trace_event *event),
                      void *user)
{
    FILE *file = fopen(trace->path, "rb");
    trace_reader *reader = file ? trace_reader_create(file) : NULL;
    if (!reader)
        bench_fail("%s: cannot read: %s", trace->path, strerror(errno));
    trace_event event;
    do {
        if (trace_read(reader, &event) != STOW_OK)
            bench_fail("%s:%" PRIu64 ": %s", trace->path, trace_line(reader), trace_error(reader));
        visit(user, &event);
    } while (event.type != TRACE_END);
    trace_reader_destroy(reader);
    fclose(file);
}

bench_lifetimes bench_read_lifetimes(const char *path)
{
    stw_file_contents contents;
    stw_file_error error;
    if (!stw_file_read(&bench_host, path, STOW_MIB(64), &contents, &error))
        bench_fail("%s", error.message);
    bench_lifetimes list = {0};
    char *line = strchr((char *)contents.bytes, '\n');
    for (char *at; line && (at = strchr(line, ',')); line = strchr(at, '\n')) {
        uint64_t fields[3] = {0};
        for (size_t field = 0; field < STW_COUNT_OF(fields) && *at == ','; field++)
            fields[field] = strtoull(at + 1, &at, 10);
        if (fields[1] <= fields[0] || fields[1] > UINT32_MAX || !fields[2])
            bench_fail("%s: row %zu is not id,lower,upper,size", path, list.count + 1);
        const stow_pack_item item = {fields[2], 1, (uint32_t)fields[0], (uint32_t)fields[1] - 1, 0};
        if (!stw_array_push(&bench_host, &list, item))
            bench_fail("out of host memory");
    }
    stw_file_release(&bench_host, &contents);
    return list;
}

typedef struct request_list {
    bench_request *items;
    size_t count;
} request_list;

static void collect_request(void *user, const trace_event *event)
{
    request_list *list = user;
    if (event->type == TRACE_ALLOC && list->count < BENCH_LIVE)
        list->items[list->count++] =
            (bench_request){event->size, event->alignment, event->domain, event->tiling};
}

bench_request *bench_busy_region(const bench_input *input)
{
    request_list list = {bench_calloc(BENCH_LIVE, sizeof *list.items), 0};
    for (size_t at = 0; at < input->traces.count; at++)
        if (strcmp(input->traces.items[at].name, "busy-region") == 0)
            bench_read_trace(&input->traces.items[at], collect_request, &list);
    if (list.count < BENCH_LIVE)
        bench_fail("this section needs busy-region.trace among the traces given");
    return list.items;
}

bench_rig bench_rig_open(const bench_allocator *calls, const stow_host *host)
{
    bench_rig rig = {.calls = calls};
    stow_sim_profile profile;
    if (stow_sim_profile_parse(&bench_host, "nvidia-h200.json", bench_h200_profile,
                               strlen(bench_h200_profile), &profile) != STOW_OK ||
        stow_sim_create(
            &(stow_sim_desc){.profile = &profile, .skip_contents = true, .host = bench_host},
            &rig.sim) != STOW_OK)
        bench_fail("the simulated device did not start");
    const stow_sim_handles *handles = stow_sim_get_handles(rig.sim);
    rig.allocator =
        calls->create(&(stow_desc){.instance = handles->instance,
                                   .physical_device = handles->physical_device,
                                   .device = handles->device,
                                   .get_instance_proc_addr = handles->get_instance_proc_addr,
                                   .api_version = handles->api_version,
                                   .host = *host});
    if (!rig.allocator)
        bench_fail("%s did not start", calls->name);
    return rig;
}

stow_sim_books bench_rig_close(bench_rig *rig)
{
    rig->calls->destroy(rig->allocator);
    const stow_sim_books books = stow_sim_get_books(rig->sim);
    if (stow_sim_destroy(rig->sim))
        bench_fail("%s broke a rule of Vulkan", rig->calls->name);
    return books;
}
