/* The workloads of `speed` and `held`, through VMA's functions. */
#include "bench.h"

#include <stdlib.h>

void bench_drop_in(const bench_input *input)
{
    static const double targets[] = {5, 10};
    double ratios[STW_COUNT_OF(targets)];
    bench_request *requests = bench_busy_region(input);
    puts("Nanoseconds per vmaAllocateMemory + vmaFreeMemory, as in the first table of `speed`.\n");
    printf("%7s %10s %10s %10s\n", "threads", bench_vma_drop_in.name, bench_vma.name,
           bench_stowage.name);
    for (uint32_t threads = 1; threads <= STW_COUNT_OF(targets); threads++) {
        const double drop_in = bench_ns_per_pair(&bench_vma_drop_in, requests, threads);
        const double vma = bench_ns_per_pair(&bench_vma, requests, threads);
        const double native = bench_ns_per_pair(&bench_stowage, requests, threads);
        printf("%7u %10.1f %10.1f %10.1f\n", threads, drop_in, vma, native);
        ratios[threads - 1] = vma / drop_in;
    }
    free(requests);
    putchar('\n');
    for (size_t at = 0; at < STW_COUNT_OF(targets); at++)
        bench_target(ratios[at] >= targets[at], "%s: %.1f x VMA, at least %.0f",
                     at ? "2 threads" : "1 thread", ratios[at], targets[at]);
    for (size_t at = 0; at < input->traces.count; at++)
        bench_judge_held(&bench_vma_drop_in, &input->traces.items[at]);
}
