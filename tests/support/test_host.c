#include "support/test_host.h"

#include "base/host.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

static const stow_host c_heap;

static void *allocate(void *user, size_t size, size_t alignment)
{
    test_host *host = user;
    if (stw_fetch_add(&host->allocations_made, 1) + 1 == stw_load(&host->failing_allocation))
        return NULL;
    void *memory = stw_alloc_aligned(&c_heap, size, alignment);
    if (!memory)
        return NULL;
    stw_fetch_add(&host->bytes, size);
    /* A real allocator does not return zeros. */
    return memset(memory, 0xA5, size);
}

static void release(void *user, void *memory, size_t size)
{
    test_host *host = user;
    stw_fetch_sub(&host->bytes, size);
    stw_release(&c_heap, memory, size);
}

static void remember(void *user, stow_log_level level, stow_result result, const char *message)
{
    (void)result;
    test_host *host = user;
    if (level == STOW_LOG_INFO)
        return;
    stw_fetch_add(level == STOW_LOG_ERROR ? &host->errors : &host->warnings, 1);
    stw_spinlock_lock(&host->message_lock);
    snprintf(host->message, sizeof host->message, "%s", message);
    stw_spinlock_unlock(&host->message_lock);
}

void test_host_init(test_host *host)
{
    memset(host, 0, sizeof *host);
    host->host =
        (stow_host){.allocate = allocate, .release = release, .log = remember, .user = host};
}

void test_host_fail_after(test_host *host, uint64_t nth)
{
    stw_store(&host->failing_allocation, stw_load(&host->allocations_made) + nth);
}

bool test_host_has_failed(test_host *host)
{
    return stw_load(&host->allocations_made) >= stw_load(&host->failing_allocation);
}

void assert_logged(const test_host *host, const char *text)
{
    if (!strstr(host->message, text))
        fail_msg("expected a message with \"%s\", got \"%s\"", text, host->message);
}
