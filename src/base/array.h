/* A growing array. All zero is empty. */
#ifndef STW_BASE_ARRAY_H
#define STW_BASE_ARRAY_H

#include "base/host.h"

#include <string.h>

#define STW_ARRAY(type)                                                                            \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* `items` is the address of the array's pointer. */
bool stw_array_grow(const stow_host *host, void *items, size_t *capacity, size_t wanted,
                    size_t item_size);

/* Makes room for `extra` more items, zeroed if never used. False when out of memory. */
#define stw_array_reserve(host, array, extra)                                                      \
    ((array)->count + (extra) <= (array)->capacity ||                                              \
     stw_array_grow(host, &(array)->items, &(array)->capacity, (array)->count + (extra),           \
                    sizeof *(array)->items))

/* Appends a value. False when out of memory. */
#define stw_array_push(host, array, ...)                                                           \
    (stw_array_reserve(host, array, 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

#define stw_array_release(host, array)                                                             \
    (stw_release(host, (array)->items, (array)->capacity * sizeof *(array)->items),                \
     (array)->items = NULL, (void)((array)->count = (array)->capacity = 0))

/* An array that is also consumed from the front: its items are those from `first` to `count`. The
 * array macros apply to it. */
#define STW_QUEUE(type)                                                                            \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
        size_t first;                                                                              \
    }

#define stw_queue_length(queue) ((queue)->count - (queue)->first)
/* The oldest item, or NULL. */
#define stw_queue_front(queue) (stw_queue_length(queue) ? &(queue)->items[(queue)->first] : NULL)
#define stw_queue_back(queue) (stw_queue_length(queue) ? &(queue)->items[(queue)->count - 1] : NULL)

/* Items slide down once half are consumed, which is constant time on average. */
static inline void stw_queue_drop_front(void *items, size_t *first, size_t *count, size_t item_size)
{
    if (++*first * 2 < *count)
        return;
    memmove(items, (char *)items + *first * item_size, (*count - *first) * item_size);
    *count -= *first;
    *first = 0;
}

#define stw_queue_pop(queue)                                                                       \
    stw_queue_drop_front((queue)->items, &(queue)->first, &(queue)->count, sizeof *(queue)->items)

#endif
