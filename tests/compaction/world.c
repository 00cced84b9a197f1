#include "compaction/world.h"

#include "base/bits.h"

enum {
    MOST_ITEMS = 40000,
    MOST_MOVES = 1024,
    IN_FLIGHT = 2,
    ALIGNMENT = 1024
};

item items[MOST_ITEMS];
uint32_t item_count;

typedef struct old_places {
    uint32_t count;
    stow_move moves[MOST_MOVES];
    uint64_t claims[MOST_MOVES];
} old_places;

static old_places remains[IN_FLIGHT];
static uint32_t steps;

void prepare_world(const sim_rig_desc *desc)
{
    item_count = 0;
    for (size_t at = 0; at < IN_FLIGHT; at++)
        remains[at].count = 0;
    prepare_sim(desc ? desc : SIM(.features = STOW_FEATURE_MEMORY_BUDGET), BY_SEMAPHORE);
}

void open_world(const sim_rig_desc *desc)
{
    prepare_world(desc);
    start_sim();
}

static void free_remains(old_places *old)
{
    while (old->count) {
        stow_sim_release(rig.sim, old->claims[--old->count]);
        assert_ok(stow_free(context, old->moves[old->count].destination.allocation));
    }
}

void close_world(void)
{
    thin_out(100, 0);
    for (size_t at = 0; at < IN_FLIGHT; at++)
        free_remains(&remains[at]);
    close_sim();
}

static uint64_t claim(const stow_allocation_info *place)
{
    return stow_sim_claim(
        rig.sim, &(stow_sim_range){place->memory, place->offset, place->size, ALIGNMENT, true});
}

stow_result try_add(VkDeviceSize size, stow_allocation_desc desc)
{
    assert_true(item_count < MOST_ITEMS);
    const uint32_t types = stow_sim_get_profile(rig.sim)->memory.memoryTypeCount;
    item *it = &items[item_count++];
    *it = (item){0};
    if (!desc.tiling)
        desc.tiling = STOW_TILING_OPTIMAL;
    desc.user_data = it;
    const stow_result result = stow_allocate(
        context, &(VkMemoryRequirements){size, ALIGNMENT, (1U << types) - 1}, &desc, &it->place);
    it->claim = result == STOW_OK ? claim(&it->place) : 0;
    return result;
}

item *add_as(VkDeviceSize size, stow_allocation_desc desc)
{
    item *it = &items[item_count];
    assert_ok(try_add(size, desc));
    return it;
}

item *add(uint32_t count, VkDeviceSize size)
{
    item *first = &items[item_count];
    while (count--)
        add_as(size, (stow_allocation_desc){.domain = STOW_DOMAIN_TEXTURE,
                                            .flags = STOW_ALLOCATION_MOVABLE});
    return first;
}

void drop(item *it)
{
    stow_sim_release(rig.sim, it->claim);
    assert_ok(stow_free(context, it->place.allocation));
    *it = (item){0};
}

void thin_out(uint32_t percent, uint64_t seed)
{
    FOR_EACH_ITEM(it)
    {
        if (random_below(&seed, 100) < percent)
            drop(it);
    }
}

stow_result step(const stow_moves_desc *desc, VkDeviceSize *moved)
{
    old_places *old = &remains[steps++ % IN_FLIGHT];
    free_remains(old);
    uint32_t count;
    const stow_result result = stow_plan_moves(context, desc, old->moves, MOST_MOVES, &count);
    for (uint32_t at = 0; at < count; at++) {
        const stow_move move = old->moves[at];
        item *it = move.user_data;
        assert_int_equal(move.source.allocation.id, it->place.allocation.id);
        assert_int_equal(move.source.offset, it->place.offset);
        if (it->stubborn) {
            assert_ok(stow_move_decline(context, &move));
            continue;
        }
        old->moves[old->count] = move;
        old->claims[old->count++] = it->claim;
        it->claim = claim(&move.destination);
        assert_ok(stow_move_commit(context, &move));
        assert_ok(stow_allocation_get_info(context, it->place.allocation, &it->place));
        assert_true(it->place.memory == move.destination.memory);
        assert_int_equal(it->place.offset, move.destination.offset);
        it->moves++;
        it->crossings += move.reason != STOW_MOVE_COMPACTION;
        *moved += it->place.size;
    }
    return result;
}

void begin_world_frame(void)
{
    FOR_EACH_ITEM(it)
    {
        if (it->hot)
            stow_touch_allocations(context, &it->place.allocation, 1);
    }
    stow_memory_tick(context);
}

VkDeviceSize run_world_frames(uint32_t count)
{
    VkDeviceSize total = 0;
    while (count--) {
        begin_world_frame();
        VkDeviceSize moved = 0;
        assert_true(step(NULL, &moved) >= STOW_OK);
        /* Only a single allocation may be over the limit. */
        if (remains[(steps - 1) % IN_FLIGHT].count > 1)
            assert_in_range(moved, 0,
                            stw_or_default(rig.tuning.move_bytes_per_frame, STOW_MIB(16)));
        total += moved;
    }
    return total;
}

bool is_local(const item *it)
{
    stow_sim_memory_info info;
    assert_true(stow_sim_get_memory(rig.sim, it->place.memory, &info));
    return info.heap == LOCAL_HEAP;
}

void set_budget(uint32_t heap, VkDeviceSize budget)
{
    assert_ok(stow_sim_set_heap(rig.sim, heap, &(stow_sim_heap_state){.budget = budget}));
    stow_memory_tick(context);
}

VkDeviceSize held_in(uint32_t heap)
{
    return books().heaps[heap].held;
}

VkDeviceSize held(void)
{
    return books().total.held;
}
