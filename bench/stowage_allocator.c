#include "allocator.h"

#include <stowage/stats.h>

static void *create(const stow_desc *desc)
{
    stow_context *context;
    stow_create(desc, &context);
    return context;
}

static void destroy(void *context)
{
    stow_destroy(context);
}

static uint64_t allocate(void *context, const bench_request *request)
{
    const VkMemoryRequirements needs = {request->size, request->alignment, BENCH_ALL_TYPES};
    const stow_allocation_desc desc = {.domain = request->domain, .tiling = request->tiling};
    stow_allocation_info info;
    stow_allocate(context, &needs, &desc, &info);
    return info.allocation.id;
}

static uint64_t allocate_for_image(void *context, VkImage image)
{
    const stow_allocation_desc desc = {.domain = STOW_DOMAIN_TEXTURE,
                                       .tiling = STOW_TILING_OPTIMAL};
    stow_allocation_info info;
    stow_allocate_for_image(context, image, &desc, &info);
    return info.allocation.id;
}

static void release(void *context, uint64_t allocation)
{
    stow_free(context, (stow_allocation){allocation});
}

static uint64_t size_of(void *context, uint64_t allocation)
{
    stow_allocation_info info = {0};
    stow_allocation_get_info(context, (stow_allocation){allocation}, &info);
    return info.size;
}

static uint64_t held(void *context)
{
    stow_stats stats;
    stow_get_stats(context, &stats);
    return stats.total.held;
}

static void end_frame(void *context)
{
    stow_memory_tick(context);
}

const bench_allocator bench_stowage = {"Stowage", create,  destroy, allocate,  allocate_for_image,
                                       release,   size_of, held,    end_frame, NULL};
