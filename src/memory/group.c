#include "memory/group.h"

#include "base/hash.h"
#include "base/map.h"
#include "memory/registry.h"
#include "memory/shard.h"

enum {
    SLOTS = 255,
    /* Every group with a slot has a block that is partly empty. So that many small groups cannot
     * waste much, there are this many slots, and one more for each so many smallest blocks held. */
    FREE_SLOTS = 16,
    BLOCKS_PER_SLOT = 16,
    /* The holes in groups' blocks may come to this part of a limit. */
    HOLES_DIVISOR = 32,
    /* Groups that are still small are counted in sets, where a newcomer displaces the one that has
     * been quiet for longest. */
    HOPEFUL_SETS = 32,
    HOPEFULS_IN_A_SET = 8
};

typedef struct group_slot {
    uint64_t group;
    stw_pool *pools[STOW_DOMAIN_COUNT];
} group_slot;

typedef struct hopeful {
    uint64_t group;
    VkDeviceSize asked;
} hopeful;

typedef struct stw_groups {
    /* Taken before the registry. */
    stw_mutex lock;
    stw_map slot_numbers;
    group_slot slots[SLOTS];
    /* The latest first. */
    hopeful hopefuls[HOPEFUL_SETS][HOPEFULS_IN_A_SET];
} stw_groups;

static stw_groups *get_groups(stow_context *context)
{
    stw_groups *groups = stw_load(&context->memory->groups);
    if (groups)
        return groups;
    stw_mutex_lock(&context->memory->registry.lock);
    groups = stw_load(&context->memory->groups);
    if (!groups && (groups = stw_alloc(&context->host, sizeof *groups))) {
        stw_mutex_init_ranked(&groups->lock, STW_LOCK_GROUPS);
        stw_store(&context->memory->groups, groups);
    }
    stw_mutex_unlock(&context->memory->registry.lock);
    return groups;
}

static bool holds_nothing(const group_slot *slot)
{
    for (size_t domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        if (slot->pools[domain] && stw_account_used(&slot->pools[domain]->account))
            return false;
    return true;
}

/* Gives a group the first slot whose last group has left, or returns SLOTS. */
static uint32_t assign_slot(stow_context *context, stw_groups *groups, uint64_t group)
{
    uint32_t number = 0;
    stw_mutex_lock(&context->memory->registry.lock);
    const uint64_t allowed =
        stw_min(SLOTS, FREE_SLOTS + context->memory->registry.held / BLOCKS_PER_SLOT /
                                        context->tuning.min_block_size);
    while (number < allowed && !holds_nothing(&groups->slots[number]))
        number++;
    stw_mutex_unlock(&context->memory->registry.lock);
    if (number == allowed || !stw_map_put(&groups->slot_numbers, &context->host, group, number))
        return SLOTS;
    if (groups->slots[number].group)
        stw_map_remove(&groups->slot_numbers, groups->slots[number].group);
    groups->slots[number].group = group;
    return number;
}

static hopeful *count_of(stw_groups *groups, uint64_t group)
{
    hopeful *set = groups->hopefuls[stw_hash(&group, sizeof group) % HOPEFUL_SETS];
    size_t at = 0;
    while (at < HOPEFULS_IN_A_SET - 1 && set[at].group != group)
        at++;
    const hopeful found = set[at].group == group ? set[at] : (hopeful){.group = group};
    memmove(set + 1, set, at * sizeof *set);
    set[0] = found;
    return set;
}

static uint32_t find_slot(stow_context *context, stw_groups *groups, uint64_t group,
                          VkDeviceSize size)
{
    const uint64_t *number = stw_map_find(&groups->slot_numbers, group);
    if (number)
        return (uint32_t)*number;
    hopeful *count = count_of(groups, group);
    count->asked += size;
    if (count->asked < context->tuning.group_size)
        return SLOTS;
    const uint32_t slot = assign_slot(context, groups, group);
    if (slot < SLOTS)
        *count = (hopeful){0};
    return slot;
}

static bool prepare_pool(stow_context *context, group_slot *slot, stow_domain domain)
{
    if (slot->pools[domain])
        return true;
    stw_pool *pool = stw_alloc(&context->host, sizeof *pool);
    if (!pool)
        return false;
    pool->ranking = context->memory->domains[domain].ranking;
    pool->type_bits = context->memory->domains[domain].type_bits;
    pool->priority = context->memory->domains[domain].priority;
    stw_account_init(&pool->account, STW_ACCOUNT_POOL, 0, 0);
    slot->pools[domain] = pool;
    return true;
}

uint32_t stw_group_enter(stow_context *context, uint64_t group, stow_domain domain,
                         VkDeviceSize size)
{
    stw_groups *groups = get_groups(context);
    if (!groups)
        return 0;
    stw_mutex_lock(&groups->lock);
    const uint32_t slot = find_slot(context, groups, group, size);
    const bool ready = slot < SLOTS && prepare_pool(context, &groups->slots[slot], domain);
    stw_mutex_unlock(&groups->lock);
    return ready ? slot + 1 : 0;
}

stw_pool *stw_group_pool(stow_context *context, uint32_t slot, stow_domain domain)
{
    return stw_load(&context->memory->groups)->slots[slot].pools[domain];
}

static bool is_of_group(const stow_context *context, const stw_block_list *block_list)
{
    return !stw_is_custom(block_list->pool) &&
           block_list->pool != &context->memory->domains[stw_domain_of(block_list)];
}

bool stw_group_must_share(stow_context *context, const stw_block_list *block_list)
{
    if (!is_of_group(context, block_list))
        return false;
    const stow_domain domain = stw_domain_of(block_list);
    const stw_account *heap = stw_account_of_type(context, block_list->traits.type);
    VkDeviceSize holes_in_domain = 0;
    VkDeviceSize holes_in_heap = 0;
    stw_shard *shard = stw_shard_acquire(context);
    for (size_t number = 0; number < context->memory->block_lists.count; number++) {
        stw_block_list *other = context->memory->block_lists.items[number];
        if (!other || !is_of_group(context, other))
            continue;
        const VkDeviceSize holes = stw_bytes_in_holes(context, other);
        if (stw_domain_of(other) == domain)
            holes_in_domain += holes;
        if (stw_account_of_type(context, other->traits.type) == heap)
            holes_in_heap += holes;
    }
    stw_shard_unlock(shard);

    const VkDeviceSize domain_limit = stw_account_limit(stw_domain_account(context, domain));
    const VkDeviceSize heap_limit = stw_min(
        stw_account_limit(heap), stw_heap_size_of(&context->device, block_list->traits.type));
    return holes_in_domain > domain_limit / HOLES_DIVISOR ||
           holes_in_heap > heap_limit / HOLES_DIVISOR;
}

stw_pool *stw_next_pool_of_domain(stow_context *context, stow_domain domain, uint32_t *cursor)
{
    stw_groups *groups = stw_load(&context->memory->groups);
    if (!groups)
        return NULL;
    if (*cursor == 0) {
        *cursor = 1;
        return &context->memory->domains[domain];
    }
    stw_pool *pool = NULL;
    stw_mutex_lock(&groups->lock);
    for (; !pool && *cursor <= SLOTS; ++*cursor)
        pool = groups->slots[*cursor - 1].pools[domain];
    stw_mutex_unlock(&groups->lock);
    return pool;
}

void stw_groups_release(stow_context *context)
{
    stw_groups *groups = stw_load(&context->memory->groups);
    if (!groups)
        return;
    for (size_t slot = 0; slot < SLOTS; slot++)
        for (size_t domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
            stw_release(&context->host, groups->slots[slot].pools[domain], sizeof(stw_pool));
    stw_map_release(&groups->slot_numbers, &context->host);
    stw_mutex_destroy(&groups->lock);
    stw_release(&context->host, groups, sizeof *groups);
}
