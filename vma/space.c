#include "space.h"

#include "base/bits.h"

bool stw_vma_space_init(stw_vma_space *space, const stow_host *host, VkDeviceSize size, bool linear)
{
    *space = (stw_vma_space){.size = size};
    stw_list_init(&space->upper);
    stw_list_init(&space->lower);
    const stow_ranges_desc desc = {.host = *host, .size = stw_min(size, STOW_MAX_REGION_SIZE)};
    return linear || stow_ranges_create(&desc, &space->ranges) == STOW_OK;
}

void stw_vma_space_release(stw_vma_space *space)
{
    stow_ranges_destroy(space->ranges);
}

/* NULL if `link` is the list's head. */
static stw_vma_span *span_at(const stw_link *head, stw_link *link)
{
    return link == head ? NULL : STW_OWNER_OF(link, stw_vma_span, link);
}

static bool fits_low(const stw_vma_fit *fit, VkDeviceSize start, VkDeviceSize end,
                     VkDeviceSize *offset)
{
    *offset = stw_align_up(start, fit->alignment);
    return *offset >= start && stw_range_fits(*offset, fit->size, end);
}

/* The lower spans are a stack that may wrap round into a ring, unless an upper stack faces it. */
static bool place_linearly(const stw_vma_space *space, const stw_vma_fit *fit, VkDeviceSize *offset)
{
    const stw_vma_span *oldest = span_at(&space->lower, space->lower.next);
    const stw_vma_span *newest = span_at(&space->lower, space->lower.previous);
    const stw_vma_span *facing = span_at(&space->upper, space->upper.previous);
    const VkDeviceSize start = newest ? newest->offset + newest->size : 0;
    const VkDeviceSize end = facing ? facing->offset : space->size;
    if (oldest && newest && newest->offset < oldest->offset)
        return !fit->upper && fits_low(fit, start, oldest->offset, offset);
    if (fit->upper) {
        *offset = stw_align_down(end - fit->size, fit->alignment);
        return fit->size <= end && *offset >= start;
    }
    return fits_low(fit, start, end, offset) ||
           (fit->may_wrap && oldest && !facing && fits_low(fit, 0, oldest->offset, offset));
}

VkResult stw_vma_space_take(stw_vma_space *space, const stw_vma_fit *fit, stw_vma_span *span)
{
    stow_range range = {0};
    if (space->ranges) {
        const stow_result result =
            stow_ranges_allocate(space->ranges, fit->size, fit->alignment, &range);
        if (result != STOW_OK)
            return result == STOW_ERROR_OUT_OF_HOST_MEMORY ? VK_ERROR_OUT_OF_HOST_MEMORY
                                                           : VK_ERROR_OUT_OF_DEVICE_MEMORY;
    } else if (!place_linearly(space, fit, &range.offset)) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    *span = (stw_vma_span){.offset = range.offset, .size = fit->size, .range = range.id};
    stw_list_push_back(fit->upper ? &space->upper : &space->lower, &span->link);
    return VK_SUCCESS;
}

void stw_vma_space_give_back(stw_vma_space *space, stw_vma_span *span)
{
    stw_list_remove(&span->link);
    if (space->ranges)
        stow_ranges_free(space->ranges, span->range);
}

stw_vma_span *stw_vma_space_next(const stw_vma_space *space, const stw_vma_span *span)
{
    stw_link *link = span ? span->link.next : space->lower.next;
    return span_at(&space->upper, link == &space->lower ? space->upper.next : link);
}
