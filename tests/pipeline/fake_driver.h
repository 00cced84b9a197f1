/* A driver that has only pipelines and their caches. A pipeline is known to its cache by the value
 * of its first specialization constant. Freed handles are reused at once. Thread-safe. */
#ifndef TESTS_PIPELINE_FAKE_DRIVER_H
#define TESTS_PIPELINE_FAKE_DRIVER_H

#include "base/thread.h"

#include <stowage/pipeline.h>

enum {
    FAKE_HEADER_SIZE = 32,
    /* What each pipeline adds to a cache's data. */
    FAKE_ENTRY_SIZE = 12,
    FAKE_MOST_ENTRIES = 256,
    FAKE_MOST_OBJECTS = 1024
};

/* While closed, calls stop at it. */
typedef struct fake_gate {
    stw_atomic_u32 closed;
    stw_atomic_u32 waiting;
} fake_gate;

void fake_gate_await(fake_gate *gate, uint32_t waiting);

typedef struct fake_object {
    VkObjectType type;
    /* A hash of all that its create-info said. */
    uint64_t digest;
    uint32_t users;
    bool merging;
    bool entries[FAKE_MOST_ENTRIES];
} fake_object;

typedef struct fake_driver {
    VkPhysicalDeviceProperties properties;
    VkDriverId id;
    bool portability_subset;
    /* Changes the order of the entries in a cache's data. */
    uint32_t order;
    /* What vkCreatePipelineCache makes of any data. */
    VkResult load_result;
    bool ignores_data;
    bool writes_wrong_header;
    /* This many reads of a cache's data find that it has just gained an entry. */
    uint32_t growths;
    const char *missing_function;
    /* The call with this number, among those that can fail, returns `failure`. */
    uint64_t failing_call;
    VkResult failure;
    fake_gate load_gate;
    fake_gate compile_gate;

    stw_mutex lock;
    uint64_t calls;
    uint32_t loads;
    uint32_t merges;
    uint32_t compiles;
    uint32_t cache_hits;
    uint32_t live_objects;
    uintptr_t loading_thread;
    int loading_niceness;
    /* The first rule that was broken, or NULL. */
    const char *violation;
    fake_object objects[FAKE_MOST_OBJECTS];
} fake_driver;

void fake_driver_init(fake_driver *fake);
/* With no host, name or directory. */
stow_pipelines_desc fake_driver_desc(fake_driver *fake);
uint64_t fake_digest(fake_driver *fake, uint64_t handle);
/* Creates and destroys a pipeline, as a caller with a create-info of its own would. */
void fake_compile(fake_driver *fake, VkPipelineCache cache, uint32_t number);

#endif
