/* The data of transient resources.
 *
 * A set keeps the plans of its recent descriptions. A plan has a tenant for each transient: an id
 * whose image or buffer is bound, for good, at an offset in a heap. Plans share tenants and heaps,
 * and each of those goes to the deletion queue with the last plan that has it.
 *
 * The context's `transients_lock` guards the list of sets, and each set's `busy` and `latest`. All
 * else belongs to the thread that made the set busy. A finished plan does not change. */
#ifndef STW_TRANSIENT_STATE_H
#define STW_TRANSIENT_STATE_H

#include "base/array.h"
#include "resource/resource.h"
#include "timeline/timeline.h"
#include "transient/transient.h"

enum {
    STW_MOST_PLANS = 8,
    /* How many descriptions of dropped plans a set recognises. */
    STW_PAST_PLANS = 16,
    /* A plan goes when no frame has asked for it for this long. */
    STW_IDLE_PLAN_FRAMES = 60
};

/* All of a transient's description but when it is used, with no padding. */
typedef struct stw_tenant_key {
    uint64_t words[22];
} stw_tenant_key;

/* Tenants may share memory only if these are equal: the queue, and all that places the memory. */
typedef struct stw_heap_key {
    uint64_t words[6];
} stw_heap_key;

/* One allocation that tenants are bound to. */
typedef struct stw_alias_heap {
    /* Holds the allocation, which is null until the heap's first plan is finished. */
    stw_deferred deferred;
    stow_allocation_info place;
    VkDeviceSize size;
    stw_heap_key key;
    /* It is for one tenant alone. */
    bool exclusive;
    uint32_t plan_count;
    /* The serials of the latest plan that lies in it, and of one that found it too small. */
    uint64_t used_by;
    uint64_t outgrown_by;
} stw_alias_heap;

typedef struct stw_tenant {
    stw_deferred deferred;
    stw_tenant_key key;
    stw_lease lease;
    stw_draft draft;
    uint32_t best_type;
    stw_heap_key heap_key;
    bool exclusive;
    /* NULL until it is bound. */
    stw_alias_heap *heap;
    VkDeviceSize offset;
    uint32_t plan_count;
    /* While the plan with this serial is made: the next tenant with the same hash of its key. */
    uint64_t listed_for;
    struct stw_tenant *next_alike;
} stw_tenant;

/* One transient in one plan. */
typedef struct stw_stay {
    stw_tenant *tenant;
    uint32_t first_pass;
    uint32_t last_pass;
    /* Never zero. */
    stow_queues queues;
    /* Its place in the description. */
    uint32_t index;
    VkPipelineStageFlags stages;
    /* The bytes that nothing else may have during its passes. */
    stw_alias_heap *heap;
    VkDeviceSize offset;
    VkDeviceSize size;
    VkDeviceSize alignment;
    /* The stages in which earlier tenants may still be using those. */
    VkPipelineStageFlags awaited;
} stw_stay;

/* The barriers before one pass. */
typedef struct stw_handover {
    VkMemoryBarrier2 memory;
    const VkImageMemoryBarrier2 *images;
    uint32_t image_count;
} stw_handover;

/* A pass in which some transients begin. */
typedef struct stw_opening {
    uint32_t pass;
    stw_stay *const *stays;
    uint32_t stay_count;
    stw_handover plain;
    /* Only with STOW_CHECK_TRANSIENTS. */
    stw_handover before_poison;
    stw_handover after_poison;
} stw_opening;

typedef STW_ARRAY(stw_alias_heap *) stw_alias_heaps;

typedef struct stw_plan {
    /* First, since the caller's pointer to it stands for the plan. */
    stow_transient_plan shown;
    stw_deferred deferred;
    /* Of its description. */
    uint64_t hash;
    /* The latest frame that had it. */
    uint64_t frame;
    /* It was made while descriptions took turns, so its heaps may be larger than it needs, and
     * nothing has yet tried to tighten it. */
    bool took_turns;
    /* These two are in the description's order. */
    STW_ARRAY(stow_transient) ids;
    STW_ARRAY(stw_stay) stays;
    STW_ARRAY(stw_stay *) by_first_pass;
    STW_ARRAY(stw_opening) openings;
    STW_ARRAY(VkImageMemoryBarrier2) image_barriers;
    stw_alias_heaps heaps;
} stw_plan;

/* A transient's description in the form in which it is compared. */
typedef struct stw_wish {
    stw_tenant_key key;
    uint32_t first_pass;
    uint32_t last_pass;
    stow_queues queues;
    VkPipelineStageFlags stages;
} stw_wish;

typedef struct stw_past_plan {
    uint64_t hash;
    uint64_t frame;
} stw_past_plan;

typedef struct stw_transient_set {
    struct stw_transient_set *next;
    uint64_t id;
    char *name;
    bool busy;
    /* What a snapshot shows. May be NULL. */
    const stw_plan *latest;

    /* The most recently used is first. */
    stw_plan *plans[STW_MOST_PLANS];
    uint32_t plan_count;
    uint64_t last_serial;
    /* The latest frame that got a plan, for which all that is dropped waits. */
    uint64_t last_frame;
    /* A ring. */
    stw_past_plan past[STW_PAST_PLANS];
    uint64_t past_count;
    /* Before this frame, descriptions count as taking turns: one came back after another. */
    uint64_t alternates_until;
    /* The description at hand. */
    STW_ARRAY(stw_wish) wishes;
} stw_transient_set;

/* The making of one plan. */
typedef struct stw_planning {
    stow_context *context;
    stw_transient_set *set;
    const stow_transient_plan_desc *desc;
    stw_plan *plan;
    /* Other descriptions are expected back, so the memory that they need stays. */
    bool alternating;
    /* They have stopped coming, and the plan is made again to give that memory back. */
    bool tightening;
} stw_planning;

/* The largest heap. The sizes of STOW_MAX_TRANSIENTS of them add up without overflow. */
static inline VkDeviceSize stw_largest_alias_heap(const stow_context *context)
{
    return stw_min(context->device.max_allocation_size, UINT64_C(1) << 48);
}

/* ---- description.c ---- */

/* Checks what can be checked without the driver, and fills in the set's wishes. */
stow_result stw_read_wishes(stow_context *context, stw_transient_set *set,
                            const stow_transient_plan_desc *desc);
bool stw_plan_grants(const stw_plan *plan, const stw_transient_set *set);
/* A new tenant with no memory and no plan. */
stow_result stw_draft_tenant(const stw_planning *job, uint32_t index, stw_tenant **tenant);

/* How messages name a transient. */
typedef struct stw_transient_label {
    char text[160];
} stw_transient_label;

stw_transient_label stw_label_transient(const stow_transient_plan_desc *desc, uint32_t index);

/* ---- plan.c ---- */

/* These are empty, or NULL when out of host memory. A plan has room for `count` transients. */
stw_plan *stw_plan_create(stow_context *context, uint32_t count);
stw_tenant *stw_tenant_create(stow_context *context, const char *name);
/* The heap is already the plan's. */
stw_alias_heap *stw_plan_add_heap(stow_context *context, stw_plan *plan, VkDeviceSize size,
                                  const stw_tenant *first_tenant);
/* Makes an existing heap one of the plan's, if it is not yet. The plan has room for it. */
void stw_plan_use_heap(stw_plan *plan, stw_alias_heap *heap);

/* For a tenant that no frame has had. */
void stw_tenant_destroy(stow_context *context, stw_tenant *tenant);
/* Ends a plan, even a partly made one, and all that no other has, once `frame` is complete. */
void stw_plan_retire(stow_context *context, stw_plan *plan, uint64_t frame);
/* Takes one of the set's plans out of it, and retires that. */
void stw_drop_plan(stow_context *context, stw_transient_set *set, uint32_t place);

/* ---- layout.c ---- */

/* Gives each stay its heap, which may be a new one, and its bytes there. */
stow_result stw_lay_out(const stw_planning *job);

/* ---- barriers.c ---- */

/* Finds the plan's openings, and refuses a pass that would run on two queues. */
stow_result stw_find_openings(const stw_planning *job);
/* Fills in their barriers, once each stay has its place and its final tenant. */
stow_result stw_derive_barriers(const stw_planning *job);

/* ---- poison.c ---- */

bool stw_can_poison(const stw_stay *stay);
void stw_record_poison(stow_context *context, const stw_opening *opening, VkCommandBuffer commands);

/* ---- build.c ---- */

/* Makes the plan of the set's wishes, and drops those that it makes obsolete. */
stow_result stw_build_plan(stw_planning *job);

/* ---- cache.c ---- */

/* Finds or makes the plan of a description, which becomes the first of a busy set's. */
stow_result stw_get_plan(stow_context *context, stw_transient_set *set, uint64_t frame,
                         const stow_transient_plan_desc *desc);

#endif
