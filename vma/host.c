#include "host.h"

static void *allocate(void *user, size_t size, size_t alignment)
{
    const VkAllocationCallbacks *callbacks = ((stw_vma_host *)user)->callbacks;
    return callbacks->pfnAllocation(callbacks->pUserData, size, alignment,
                                    VK_SYSTEM_ALLOCATION_SCOPE_OBJECT);
}

static void release(void *user, void *memory, size_t size)
{
    (void)size;
    const VkAllocationCallbacks *callbacks = ((stw_vma_host *)user)->callbacks;
    callbacks->pfnFree(callbacks->pUserData, memory);
}

static void forward_message(void *user, stow_log_level level, stow_result result,
                            const char *message)
{
    const stow_host *given = &((stw_vma_host *)user)->given;
    given->log(given->user, level, result, message);
}

static void init(stw_vma_host *host, const VkAllocationCallbacks *callbacks, const stow_host *given)
{
    *host = (stw_vma_host){.host = *given, .given = *given};
    if (!callbacks)
        return;
    host->callbacks_copy = *callbacks;
    host->callbacks = &host->callbacks_copy;
    if (callbacks->pfnAllocation && callbacks->pfnFree)
        host->host = (stow_host){allocate, release, given->log ? forward_message : NULL, host};
}

void *stw_vma_object_create(const VkAllocationCallbacks *callbacks, const stow_host *given,
                            size_t size)
{
    stw_vma_host first;
    init(&first, callbacks, given);
    stw_vma_host *object = stw_alloc_aligned(&first.host, size, STW_CACHE_LINE);
    if (object)
        init(object, callbacks, given);
    return object;
}

void stw_vma_object_destroy(stw_vma_host *object, size_t size)
{
    stw_vma_host last;
    init(&last, object->callbacks, &object->given);
    stw_release(&last.host, object, size);
}
