/* A program that owns its resources and carries out planned moves, on a simulated device. Every
 * place is claimed there, so that an overlap or an early free breaks a rule. */
#ifndef TESTS_COMPACTION_WORLD_H
#define TESTS_COMPACTION_WORLD_H

#include "support/fixture.h"

typedef struct item {
    /* Zero once freed. */
    stow_allocation_info place;
    uint64_t claim;
    uint32_t moves;
    /* Those of its moves that changed its heap. */
    uint32_t crossings;
    /* Frames touch it. */
    bool hot;
    /* Its moves are declined. */
    bool stubborn;
} item;

extern item items[];
extern uint32_t item_count;

#define MOVABLE(...)                                                                               \
    (stow_allocation_desc)                                                                         \
    {                                                                                              \
        .domain = STOW_DOMAIN_TEXTURE, .flags = STOW_ALLOCATION_MOVABLE, __VA_ARGS__               \
    }

#define FOR_EACH_ITEM(it)                                                                          \
    for (item * (it) = items; (it) < items + item_count; (it)++)                                   \
        if ((it)->place.size)

/* As prepare_sim and open_sim. NULL is a discrete GPU that reports budgets. */
void prepare_world(const sim_rig_desc *desc);
void open_world(const sim_rig_desc *desc);
void close_world(void);

/* `desc` gets user data, and is of an image unless it has a tiling. */
stow_result try_add(VkDeviceSize size, stow_allocation_desc desc);
item *add_as(VkDeviceSize size, stow_allocation_desc desc);
/* Movable textures. Returns the first. */
item *add(uint32_t count, VkDeviceSize size);
void drop(item *it);
/* Drops each item with this chance in a hundred. */
void thin_out(uint32_t percent, uint64_t seed);

/* Plans once and carries that out; old places are freed two steps later. Adds to `*moved`. */
stow_result step(const stow_moves_desc *desc, VkDeviceSize *moved);
/* Touches what is hot, and reports a frame. */
void begin_world_frame(void);
/* Frames of that and a step. Returns the bytes moved, after checking each frame's. */
VkDeviceSize run_world_frames(uint32_t count);

bool is_local(const item *it);
void set_budget(uint32_t heap, VkDeviceSize budget);
/* By the device's books. */
VkDeviceSize held_in(uint32_t heap);
VkDeviceSize held(void);

#endif
