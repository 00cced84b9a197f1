/* Transient resources: a frame's images and buffers, which share memory wherever their lifetimes
 * allow. The render graph stays the caller's. docs/transients.md has an example.
 *
 * A transient has an ordinary id, with views, a name and a bindless index. But outside its passes
 * its memory is another's, so it has no resting layout, and nothing of Stowage's touches it: a
 * transfer, host access, stow_image_set_state, a hold, resize or destroy is INVALID_ARGUMENT. */
#ifndef STOWAGE_TRANSIENT_H
#define STOWAGE_TRANSIENT_H

#include <stowage/frame.h>
#include <stowage/resource.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The memory of one render graph. Different sets share none. Zero is null. */
typedef struct stow_transients {
    uint64_t id;
} stow_transients;

/* The set is the caller's until stow_transients_destroy, and holds nothing until its first plan.
 * `name` is copied, and may be NULL. Any thread. Errors: OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_transients_create(stow_context *context, const char *name,
                                            stow_transients *transients);
/* Ends the id at once, and its plans and resources when the frames that had them are complete. A
 * null id does nothing. It cannot fail for want of memory. Any thread.
 * Errors: STALE_ID, INVALID_STATE (another call is planning with it). */
STOW_API stow_result stow_transients_destroy(stow_context *context, stow_transients transients);

typedef struct stow_transient_desc {
    /* Set one of these two. Their `memory` gives the name, and only transients for which it asks
     * the same place share. That may not be external or for the host. The domain defaults to
     * targets.
     *
     * An image with no usage is made as by stow_target_create, and any that is sampled has the same
     * sampler. Its first pass finds it in `layout`. One that is only an attachment, for one pass,
     * becomes a transient attachment, in lazily allocated memory if there is any. */
    stow_image_desc image;
    /* With no `data`. */
    stow_buffer_desc buffer;
    /* Both inclusive. The numbers are the caller's, and rise in the order in which a queue runs its
     * passes. The contents are undefined as the first begins, and lost as the last ends. */
    uint32_t first_pass;
    uint32_t last_pass;
    /* The queues that use it. Zero is the main one. Transients of different queues never share,
     * and one of several queues is concurrent and shares with nothing: as for any resource, the
     * caller's semaphores order its uses, and each frame's first after the previous frame's last.
     */
    stow_queues queues;
    /* Every stage that uses it, to narrow its barriers. Zero is all commands. */
    VkPipelineStageFlags2 stages;
} stow_transient_desc;

#define STOW_MAX_TRANSIENTS 4096U

typedef struct stow_transient_plan_desc {
    const stow_transient_desc *transients;
    uint32_t count;
    /* Gives each transient memory of its own, to tell whether a fault comes from sharing. */
    bool no_aliasing;
} stow_transient_plan_desc;

/* One of the two is set. */
typedef struct stow_transient {
    stow_image image;
    stow_buffer buffer;
} stow_transient;

typedef struct stow_transient_plan {
    /* In the order of the description. */
    const stow_transient *transients;
    uint32_t count;
    /* Plans of one set with equal serials have the same ids and handles. Never zero. */
    uint64_t serial;
    /* The memory that they lie in, and the sum of their sizes. */
    VkDeviceSize held;
    VkDeviceSize unaliased;
} stow_transient_plan;

/* Gives an open frame its transients. The plan and its ids stay Stowage's, and are for that frame's
 * commands only; any thread may read them until it ends. A queue runs the passes of one plan to
 * their end, or gives them up, before it begins those of the next.
 *
 * The description of the previous call creates nothing, nor do up to eight that take turns, once
 * they have gone round three times. Sixty frames after the turns end, the one that is left is made
 * again in less memory, if there is room for that. A changed one keeps the memory and the ids that
 * it can. Only if a cap or the driver refuses it new memory beside the old does the call wait, for
 * the frames that use the old.
 *
 * One thread at a time for each set. On failure `*plan` is NULL, and earlier plans last as above.
 * Errors: STALE_ID, INVALID_STATE (another call is planning), INVALID_ARGUMENT, OVER_LIMIT, and
 * those of creating images and buffers, STOW_TRY_AGAIN among them. */
STOW_API stow_result stow_transients_plan(stow_context *context, stow_transients transients,
                                          stow_frame frame, const stow_transient_plan_desc *desc,
                                          const stow_transient_plan **plan);

/* Hands their memory to the transients that begin in `pass`: after all that its earlier tenants
 * did, in this frame or an earlier one, and with each image in its `layout`. Call it before every
 * pass, outside any render pass. Barriers between the uses of one transient are the caller's.
 *
 * With `merge` NULL it records the barriers into `commands`. Otherwise it gives them in `*merge`,
 * for the caller to record there with its own; the counts may be zero, and the arrays last as long
 * as the plan. Their masks have no bits above the 32nd, so neither way needs synchronization2.
 * STOW_CHECK_TRANSIENTS records its poison either way, unless `commands` is null, which it may be
 * with `merge`. Any thread. */
STOW_API void stow_transients_begin_pass(stow_context *context, const stow_transient_plan *plan,
                                         uint32_t pass, VkCommandBuffer commands,
                                         VkDependencyInfo *merge);

#ifdef __cplusplus
}
#endif
#endif
