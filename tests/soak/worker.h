/* The threads that make the calls. Worker zero is the main thread, which also runs the frames. */
#ifndef TESTS_SOAK_WORKER_H
#define TESTS_SOAK_WORKER_H

#include "soak/item.h"

enum {
    ITEMS = 256,
    /* The soak's allocations are in categories 1 to this, and Stowage's own in zero. */
    CATEGORIES = 3,
    MOST_READBACKS = 16
};

typedef struct pending_readback {
    stow_readback readback;
    item_kind kind;
    uint8_t *expected;
    uint32_t size;
} pending_readback;

typedef struct pending_reservation {
    stow_reservation reservation;
    item *subject;
    uint64_t serial;
    patch part;
    const uint8_t *data;
} pending_reservation;

typedef struct worker {
    uint32_t index;
    uint32_t round;
    stw_thread thread;
    item items[ITEMS];
    stw_atomic_u32 moved[ITEMS];
    uint64_t last_serial;
    /* Swings, so that blocks fill and then grow sparse. */
    bool shrinking;
    uint32_t live;
    uint64_t group;
    stow_pool pool;
    uint32_t in_pool;
    /* What the evict callback frees. */
    stow_allocation spare;
    pending_readback readbacks[MOST_READBACKS];
    pending_reservation reserved;
    uint8_t scratch[LARGEST_ITEM];
} worker;

/* For the main thread. Stopping destroys all that the workers made. */
void start_workers(uint32_t round);
void work_for_a_frame(void);
void stop_workers(void);
void set_residency_callbacks(stow_desc *desc);

/* The steps that a worker takes, each on a live item. One that does not apply does nothing. */

/* lifetime.c */
void create_item(worker *self, item *empty);
void destroy_item(worker *self, item *subject);
void reshape_image(worker *self, item *subject);
void renew_pool(worker *self, item *unused);
void move_own_allocations(worker *self, item *unused);

/* transfers.c */
void upload(worker *self, item *subject);
void clear(worker *self, item *subject);
void reserve_or_commit(worker *self, item *subject);
void read_back(worker *self, item *subject);
void finish_transfers(worker *self);

/* mapped.c */
void write_mapped(worker *self, item *subject);
void read_mapped(worker *self, item *subject);

/* churn.c */
void churn(worker *self, item *unused);

/* inspect.c */
void touch(worker *self, item *subject);
void inspect_item(worker *self, item *subject);
void inspect_context(worker *self, item *unused);

#endif
