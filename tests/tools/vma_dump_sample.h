/* A small dump of Vulkan Memory Allocator 3, with one of each thing. */
#ifndef TESTS_TOOLS_VMA_DUMP_SAMPLE_H
#define TESTS_TOOLS_VMA_DUMP_SAMPLE_H

#define STATS                                                                                      \
    "{\"BlockCount\":3,\"BlockBytes\":7000,\"AllocationCount\":2,\"AllocationBytes\":1100}"
#define VMA_SUMMARY                                                                                \
    "{\"General\":{\"API\":\"Vulkan\",\"GPU\":\"g\",\"maxMemoryAllocationCount\":4096,\n"          \
    "\"memoryHeapCount\":1,\"memoryTypeCount\":1},\n\"Total\":" STATS ",\n"                        \
    "\"MemoryInfo\":{\"Heap 0\":{\"Flags\":[\"DEVICE_LOCAL\",4096],\"Size\":9000,\n"               \
    "\"Budget\":{\"BudgetBytes\":8000,\"UsageBytes\":7500},\"Stats\":" STATS ",\n"                 \
    "\"MemoryPools\":{\"Type 0\":{\"Flags\":[\"HOST_VISIBLE\",\"HOST_CACHED\"],\"Stats\":" STATS   \
    "}}}}"

static const char vma_dump[] = VMA_SUMMARY
    ",\n\"DefaultPools\":{\"Type 0\":{\"Blocks\":{\"0\":{\"TotalBytes\":4000,\"Suballocations\":[\n"
    "{\"Offset\":0,\"Type\":\"FREE\",\"Size\":3900},\n"
    "{\"Offset\":3900,\"Type\":\"BUFFER\",\"Size\":100,\"Name\":\"caf\xc3\xa9\"}]}},\n"
    "\"DedicatedAllocations\":[{\"Type\":\"IMAGE_OPTIMAL\",\"Size\":1000}]}},\n"
    "\"CustomPools\":{\"Type 0\":[{\"Name\":\"0 - ui\",\"Blocks\":{\"0\":{\"TotalBytes\":2000,\n"
    "\"Suballocations\":[]}},\"DedicatedAllocations\":[]}]}}\n";

#endif
