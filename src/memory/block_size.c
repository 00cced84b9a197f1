#include "memory/block_size.h"

#include "memory/registry.h"
#include "memory/retention.h"

enum {
    /* Until blocks reach min_block_size, each is this part of its list or of all that is held. */
    YOUNG_LIST_DIVISOR = 2,
    YOUNG_CONTEXT_DIVISOR = 32,
    /* Room for fewer requests than this is what a few buffers in flight leave, and stays apart. */
    FEWEST_TO_MERGE = 3,
    /* Once this part of the driver's objects is in use, the rest are rationed. */
    SCARCE_OBJECTS_DIVISOR = 4,
    /* A heap's room is then shared out over this part of the objects that are left, so that some
     * remain for other heaps and for dedicated memory. */
    RATION_DIVISOR = 3
};

/* A share of what the list holds. */
static VkDeviceSize growth_step(const stow_context *context, const stw_growth *growth)
{
    stw_block_list *block_list = growth->block_list;
    /* Threads that run out together share one step between them. */
    const VkDeviceSize whole_step = block_list->shared_in_use /
                                    context->tuning.block_growth_divisor /
                                    (1 + block_list->arriving);
    /* A list with many holes is short only of large ones, and takes as little as half a step. */
    VkDeviceSize step =
        stw_max(stw_excess(whole_step, stw_bytes_in_holes(context, block_list)), whole_step / 2);
    /* A list that churns buys only when its empty blocks are all too small. If they add up to many
     * times the need, the new block takes their place, and fits any request of the next turns. */
    if (stw_block_list_churns(block_list) && block_list->empty / FEWEST_TO_MERGE >= growth->need)
        step += block_list->empty;
    step = stw_max(step, growth->at_least);
    if (growth->at_most)
        step = stw_min(step, growth->at_most);
    /* Steps past a budget start small, since the excess may be only for a frame or two. */
    if (growth->terms.beyond_budget) {
        const stw_account *heap = stw_account_of_type(context, block_list->traits.type);
        const VkDeviceSize used = stw_account_used(heap);
        const VkDeviceSize budget = stw_load(&heap->budget);
        step = stw_min(step, stw_max(used, budget) - stw_min(used, budget));
    }
    return step;
}

/* A small program would waste most of a min_block_size in each of its lists. */
static VkDeviceSize smallest_size(const stow_context *context, const stw_block_list *block_list)
{
    const VkDeviceSize earned = stw_max(block_list->shared_in_use / YOUNG_LIST_DIVISOR,
                                        context->memory->registry.held / YOUNG_CONTEXT_DIVISOR);
    return stw_min(stw_max(earned, context->memory->first_block_size),
                   context->tuning.min_block_size);
}

/* The size at which the heap can be filled without reaching maxMemoryAllocationCount, or zero while
 * objects are plentiful. */
static VkDeviceSize rationed_size(const stow_context *context, uint32_t type)
{
    const uint64_t limit = stw_account_limit(stw_objects_account(context));
    const uint64_t objects = stw_account_used(stw_objects_account(context));
    if (objects < limit / SCARCE_OBJECTS_DIVISOR)
        return 0;
    const VkDeviceSize room = stw_excess(stw_heap_size_of(&context->device, type),
                                         stw_account_used(stw_account_of_type(context, type)));
    return room / stw_max(stw_excess(limit, objects) / RATION_DIVISOR, 1);
}

VkDeviceSize stw_usual_block_size(const stow_context *context, const stw_growth *growth)
{
    const stw_block_list *block_list = growth->block_list;
    const uint32_t type = block_list->traits.type;
    STW_ASSERT_HELD(&context->memory->registry.lock);
    if (block_list->pool->block_size)
        return block_list->pool->block_size;
    const VkDeviceSize smallest =
        stw_max(smallest_size(context, block_list), rationed_size(context, type));
    const VkDeviceSize largest =
        stw_min(context->tuning.max_block_size,
                stw_heap_size_of(&context->device, type) / context->tuning.heap_block_divisor);
    return stw_min(stw_max(growth_step(context, growth), smallest), largest);
}

/* Requests come in runs of one size, so a block holds a whole number of the one that caused it.
 * A request that is large for its pool thereby gets a block of its own size. */
VkDeviceSize stw_planned_block_size(const stow_context *context, const stw_growth *growth)
{
    const VkDeviceSize need = growth->need;
    if (growth->dedicated_for)
        return need;
    const VkDeviceSize usual = stw_usual_block_size(context, growth);
    if (growth->block_list->pool->block_size && need <= usual)
        return usual;
    const VkDeviceSize most = stw_max(context->tuning.max_block_size, usual) / need;
    const VkDeviceSize count = stw_max(1, stw_min((usual + need / 2) / need, most));
    return stw_charge_for(context, count * need);
}

VkDeviceSize stw_halved_block_size(const stow_context *context, VkDeviceSize size,
                                   VkDeviceSize need)
{
    if (size == need)
        return 0;
    const VkDeviceSize half = stw_charge_for(context, stw_max(size / 2 / need, 1) * need);
    return half < size ? half : need;
}
