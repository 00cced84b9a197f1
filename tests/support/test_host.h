/* A stow_host that counts, can fail on demand, and remembers messages. Thread-safe. */
#ifndef TESTS_SUPPORT_TEST_HOST_H
#define TESTS_SUPPORT_TEST_HOST_H

#include "base/thread.h"

#include <stowage/base.h>

typedef struct test_host {
    stow_host host;
    stw_atomic_u64 bytes;
    stw_atomic_u64 allocations_made;
    /* The allocation with this number fails, counting from 1. */
    stw_atomic_u64 failing_allocation;
    stw_atomic_u32 errors;
    stw_atomic_u32 warnings;
    stw_spinlock message_lock;
    /* The last warning or error. */
    char message[1024];
} test_host;

void test_host_init(test_host *host);
/* Makes the `nth` allocation from now fail, once. */
void test_host_fail_after(test_host *host, uint64_t nth);
/* Whether the failure set by test_host_fail_after has happened. */
bool test_host_has_failed(test_host *host);
/* Fails the test unless the last warning or error contains `text`. */
void assert_logged(const test_host *host, const char *text);

#endif
