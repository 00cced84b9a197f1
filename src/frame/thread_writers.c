/* Pushes without a writer of the caller's. Each thread keeps writers, so that such a push needs no
 * locked instruction. */
#include "frame/state.h"

typedef struct thread_writers {
    /* Whose they are. A later context can have the same address, but not the same birth. */
    const stow_context *context;
    uint64_t born_ns;
    /* By binding. */
    stow_writer writers[1 + STOW_MAX_BINDINGS];
} thread_writers;

static STW_THREAD_LOCAL thread_writers own;

static inline bool are_for(const thread_writers *all, const stow_context *context)
{
    return all->context == context && all->born_ns == context->frames->born_ns;
}

/* The thread's writer for this frame and binding, or NULL. */
static inline stow_writer *find_writer(const stow_context *context, stow_frame frame,
                                       stow_binding binding)
{
    thread_writers *all = &own;
    if (!are_for(all, context) || binding.id > STOW_MAX_BINDINGS)
        return NULL;
    stow_writer *writer = &all->writers[binding.id];
    return writer->end && writer->frame.done.value == frame.done.value ? writer : NULL;
}

/* It works on a copy, since the evict callback may push too while the heap grows. */
static STW_NOINLINE stow_result reserve_slowly(stow_context *context, stow_frame frame,
                                               stow_binding binding, size_t size,
                                               uint32_t alignment, stow_push *push)
{
    stow_writer *kept = find_writer(context, frame, binding);
    stow_writer writer = kept ? *kept : stow_frame_writer(context, frame, binding);
    const stow_result result = stow_writer_reserve_slowly(&writer, size, alignment, push);
    if (result != STOW_OK)
        return result;
    if (!are_for(&own, context))
        own = (thread_writers){.context = context, .born_ns = context->frames->born_ns};
    own.writers[binding.id] = writer;
    return STOW_OK;
}

stow_result stow_frame_reserve(stow_context *context, stow_frame frame, stow_binding binding,
                               size_t size, uint32_t alignment, stow_push *push)
{
    stow_writer *writer = find_writer(context, frame, binding);
    if (STW_UNLIKELY(!writer || alignment || !stow_writer_try(writer, size, push)))
        return reserve_slowly(context, frame, binding, size, alignment, push);
    return STOW_OK;
}
