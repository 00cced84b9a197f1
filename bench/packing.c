/* stow_pack beside the usual heuristic, on generated lifetimes and on those of any .csv files. */
#include "bench.h"

#include "base/bits.h"

#include <stdlib.h>
#include <stowage/range.h>
#include <time.h>

enum {
    FRAME_TARGETS = 100,
    FRAMES = 200,
    /* Images are aligned and padded to this by most desktop drivers. */
    PAGE = 64 << 10
};

/* Of one or more problems. A ratio is the total over the most that is live at once. */
typedef struct score {
    size_t problems;
    size_t most_items;
    double ratio_sum;
    double worst_ratio;
    double ms_sum;
    double worst_ms;
} score;

typedef struct row {
    score pack;
    score largest_first;
} row;

/* This thread's own time, which other work on the machine does not add to. */
static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static bool live_together(const stow_pack_item *a, const stow_pack_item *b)
{
    return a->first_use <= b->last_use && b->first_use <= a->last_use;
}

static uint64_t most_live(const bench_lifetimes *list)
{
    const stow_pack_item *end = list->items + list->count;
    uint64_t most = 0;
    for (const stow_pack_item *at = list->items; at < end; at++) {
        uint64_t live = 0;
        for (const stow_pack_item *other = list->items; other < end; other++)
            if (other->first_use <= at->first_use && at->first_use <= other->last_use)
                live += other->size;
        most = stw_max(most, live);
    }
    return most;
}

static void check_packing(const bench_lifetimes *list, uint64_t total)
{
    for (const stow_pack_item *a = list->items; a < list->items + list->count; a++) {
        bool sound = a->offset + a->size <= total && a->offset % a->alignment == 0;
        for (const stow_pack_item *b = list->items; b < a && sound; b++)
            sound = !live_together(a, b) || a->offset + a->size <= b->offset ||
                    b->offset + b->size <= a->offset;
        if (!sound)
            bench_fail("a packing is wrong");
    }
}

static int compare_largest_first(const void *a, const void *b)
{
    const stow_pack_item *first = a;
    const stow_pack_item *second = b;
    if (first->size != second->size)
        return first->size > second->size ? -1 : 1;
    if (first->first_use != second->first_use)
        return first->first_use < second->first_use ? -1 : 1;
    return (first->last_use < second->last_use) - (first->last_use > second->last_use);
}

/* The smallest gap that holds `item` between those before it in the list, or else their top. */
static uint64_t best_gap(const stow_pack_item *placed, const stow_pack_item *item)
{
    uint64_t top = 0;
    uint64_t best = 0;
    uint64_t best_size = UINT64_MAX;
    for (; placed < item; placed++) {
        if (!live_together(placed, item))
            continue;
        if (top + item->size <= placed->offset && placed->offset - top < best_size) {
            best = top;
            best_size = placed->offset - top;
        }
        top = stw_max(top, stw_align_up(placed->offset + placed->size, item->alignment));
    }
    return best_size == UINT64_MAX ? top : best;
}

/* Largest first, best fit. It keeps the placed items at the front of the list, by offset. */
static uint64_t pack_largest_first(bench_lifetimes *list)
{
    stow_pack_item *items = list->items;
    qsort(items, list->count, sizeof *items, compare_largest_first);
    uint64_t total = 0;
    for (size_t at = 0; at < list->count; at++) {
        stow_pack_item item = items[at];
        item.offset = best_gap(items, &items[at]);
        total = stw_max(total, item.offset + item.size);
        size_t place = at;
        for (; place && items[place - 1].offset > item.offset; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
    return total;
}

static uint64_t pack_with_stowage(bench_lifetimes *list)
{
    uint64_t total;
    if (stow_pack(&bench_host, list->items, (uint32_t)list->count, &total) != STOW_OK)
        bench_fail("stow_pack failed");
    return total;
}

static void add_score(score *sum, score part)
{
    sum->problems += part.problems;
    sum->most_items = (size_t)stw_max(sum->most_items, part.most_items);
    sum->ratio_sum += part.ratio_sum;
    sum->ms_sum += part.ms_sum;
    if (part.worst_ratio > sum->worst_ratio)
        sum->worst_ratio = part.worst_ratio;
    if (part.worst_ms > sum->worst_ms)
        sum->worst_ms = part.worst_ms;
}

static score measure(uint64_t (*pack)(bench_lifetimes *list), bench_lifetimes *list, uint64_t bound)
{
    const double start = cpu_ms();
    const uint64_t total = pack(list);
    const double ms = cpu_ms() - start;
    check_packing(list, total);
    const double ratio = (double)total / (double)bound;
    return (score){1, list->count, ratio, ratio, ms, ms};
}

/* Adds a problem to a row, and releases it. */
static void add_problem(row *sum, bench_lifetimes list)
{
    const uint64_t bound = most_live(&list);
    if (!bound)
        bench_fail("there is nothing to pack");
    add_score(&sum->pack, measure(pack_with_stowage, &list, bound));
    add_score(&sum->largest_first, measure(pack_largest_first, &list, bound));
    stw_array_release(&bench_host, &list);
}

static double mean_ratio(const score *of)
{
    return of->ratio_sum / (double)of->problems;
}

static void print_row(const char *name, const row *of)
{
    printf("%-22s %8zu %6zu", name, of->pack.problems, of->pack.most_items);
    const score *scores[] = {&of->pack, &of->largest_first};
    for (size_t at = 0; at < STW_COUNT_OF(scores); at++)
        printf("   %6.3f %6.3f %8.2f %8.2f", mean_ratio(scores[at]), scores[at]->worst_ratio,
               scores[at]->ms_sum / (double)scores[at]->problems, scores[at]->worst_ms);
    putchar('\n');
}

static void add_item(bench_lifetimes *list, stow_pack_item item)
{
    if (!stw_array_push(&bench_host, list, item))
        bench_fail("out of host memory");
}

/* A target of a 4K frame of 60 passes: at full size or down to a sixteenth each way, with 1 to 16
 * bytes a texel. Most are read within a few passes, and one in five at any later pass. */
static stow_pack_item some_target(uint64_t *seed)
{
    const uint32_t passes = 60;
    const uint32_t halvings = bench_random_below(seed, 5);
    const uint64_t texels = (uint64_t)(3840U >> halvings) * (2160U >> halvings);
    const uint64_t size = stw_align_up(texels << bench_random_below(seed, 5), PAGE);
    const uint32_t first = bench_random_below(seed, passes - 1);
    const uint32_t reach = bench_random_below(seed, 5) ? 4 : passes;
    const uint32_t last = first + 1 + bench_random_below(seed, stw_min(reach, passes - 1 - first));
    return (stow_pack_item){size, PAGE, first, last, 0};
}

/* Sizes of any number of pages up to 32 MiB, and lifetimes of up to 15 of 60 passes. */
static stow_pack_item some_pages(uint64_t *seed)
{
    const uint64_t pages = 1 + bench_random_below(seed, 512);
    const uint32_t first = bench_random_below(seed, 60);
    return (stow_pack_item){pages * PAGE, PAGE, first, first + bench_random_below(seed, 15), 0};
}

/* Sizes, alignments and lifetimes that are all spread evenly over their doublings. */
static stow_pack_item some_of_anything(uint64_t *seed)
{
    const uint64_t size = 1 + bench_random_below(seed, (size_t)1 << bench_random_below(seed, 25));
    const uint64_t alignment = UINT64_C(1) << bench_random_below(seed, 17);
    const uint32_t first = bench_random_below(seed, 1 << 14);
    const uint32_t length = bench_random_below(seed, (size_t)1 << bench_random_below(seed, 15));
    return (stow_pack_item){size, alignment, first, first + length, 0};
}

static row run_generated(const char *name, stow_pack_item (*make)(uint64_t *seed), size_t problems,
                         size_t items)
{
    row sum = {0};
    uint64_t seed = 1;
    while (problems--) {
        bench_lifetimes list = {0};
        while (list.count < items)
            add_item(&list, make(&seed));
        add_problem(&sum, list);
    }
    print_row(name, &sum);
    return sum;
}

/* After a heading, each line is id,lower,upper,size, and `upper` is exclusive. */
void bench_packing(const bench_input *input)
{
    printf("The total over the most that is live at once, and milliseconds of this thread.\n"
           "%-38s   %-31s   %s\n%-22s %8s %6s",
           "", "stow_pack", "Largest first, best fit", "", "Problems", "Items");
    for (int side = 0; side < 2; side++)
        printf("   %6s %6s %8s %8s", "Mean", "Worst", "Mean ms", "Worst ms");
    putchar('\n');
    const row frames = run_generated("4K frames", some_target, FRAMES, FRAME_TARGETS);
    run_generated("Any number of pages", some_pages, FRAMES, FRAME_TARGETS);
    run_generated("Anything", some_of_anything, 20, 1000);
    run_generated("Anything, many", some_of_anything, 1, 20000);

    /* Files that are named hard-* are judged together, and any other alone. */
    row hard = {0};
    row others = {0};
    for (size_t at = 0; at < input->lifetimes.count; at++) {
        const bench_trace *file = &input->lifetimes.items[at];
        row one = {0};
        add_problem(&one, bench_read_lifetimes(file->path));
        print_row(file->name, &one);
        row *group = strncmp(file->name, "hard-", 5) == 0 ? &hard : &others;
        add_score(&group->pack, one.pack);
        add_score(&group->largest_first, one.largest_first);
    }
    if (hard.pack.problems)
        print_row("All of hard-*", &hard);

    bench_target(frames.pack.worst_ratio <= 1.02, "every 4K frame within 1.02 ×: %.3f",
                 frames.pack.worst_ratio);
    bench_target(frames.pack.worst_ms < 1, "every 4K frame in under 1 ms: %.2f",
                 frames.pack.worst_ms);
    if (others.pack.problems)
        bench_target(others.pack.worst_ratio <= 1.02, "every file but hard-* within 1.02 ×: %.3f",
                     others.pack.worst_ratio);
    if (hard.pack.problems)
        bench_target(mean_ratio(&hard.pack) <= 1.17 && hard.pack.worst_ms <= 100,
                     "hard-* within 1.17 × on average, and 100 ms each: %.3f, at most %.0f ms",
                     mean_ratio(&hard.pack), hard.pack.worst_ms);
    if (!input->lifetimes.count)
        puts("Skipped: the targets on .csv files of lifetimes, since none was given.");
}
