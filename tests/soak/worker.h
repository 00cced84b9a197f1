/* The threads that make the calls. Worker zero is the main thread, which also runs the frames. */
#ifndef TESTS_SOAK_WORKER_H
#define TESTS_SOAK_WORKER_H

#include "soak/accels.h"
#include "soak/meshes.h"
#include "soak/patch.h"

enum {
    ITEMS = 256,
    /* The soak's allocations are in categories 1 to this, and Stowage's own in zero. */
    CATEGORIES = 3,
    GRAPH_TRANSIENTS = 5,
    MOST_READBACKS = 16
};

typedef struct pending_readback {
    stow_readback readback;
    item_kind kind;
    uint8_t *expected;
    uint32_t size;
} pending_readback;

typedef struct pending_pieces {
    stow_readback_pieces reading;
    const uint8_t *bytes;
} pending_pieces;

typedef struct pending_reservation {
    stow_reservation reservation;
    item *subject;
    uint64_t serial;
    /* It was for a handle of the caller's own, which is gone. */
    bool is_void;
    /* As such a handle was described. */
    VkImageLayout layout;
    VkDescriptorBufferInfo place;
    patch part;
    const uint8_t *data;
} pending_reservation;

typedef struct own_pools {
    VkDescriptorPool sets;
    VkCommandPool commands;
    /* Command buffers and sets that are deferred, and not yet freed. */
    uint32_t waiting[2];
} own_pools;

/* What a worker has wrapped, and so may drop. */
typedef struct own_pipelines {
    stow_render_pass pass;
    stow_pipeline_layout layout;
    /* A bit for each state that has been built from them. */
    uint32_t with_pass;
    uint32_t with_layout;
    uint64_t bound_by_frame;
} own_pipelines;

typedef struct own_graph {
    stow_transients set;
    stow_pool pool;
    stow_transient_desc transients[GRAPH_TRANSIENTS];
} own_graph;

typedef struct worker {
    uint32_t index;
    uint32_t round;
    stw_thread thread;
    item items[ITEMS];
    /* The last of each is for the arena's buffer. */
    stw_atomic_u32 moved[ITEMS + 1];
    /* The item is a texture that the host has written. The moved callback reads this. */
    stw_atomic_u32 host_copied[ITEMS + 1];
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
    pending_pieces pieces;
    soak_arena arena;
    soak_scene scene;
    own_pools pools;
    own_pipelines pipelines;
    own_graph graph;
    uint8_t scratch[LARGEST_ITEM];
} worker;

/* For the main thread. Stopping destroys all that the workers made. */
void start_workers(uint32_t round);
void work_for_a_frame(void);
void stop_workers(void);
worker *main_worker(void);
/* Once they have stopped, and the device is idle. */
void release_workers_pipelines(void);
/* In a lull they take so few steps that their items last for many frames. */
void set_lull(bool lull);
void set_residency_callbacks(stow_desc *desc);

/* The steps that a worker takes, each on a live item. One that does not apply does nothing. */

/* lifetime.c */
void create_item(worker *self, item *empty);
void destroy_item(worker *self, item *subject);
void renew_pool(worker *self, item *unused);
void move_own_allocations(worker *self, item *unused);

/* images.c */
void reshape_image(worker *self, item *subject);

/* layouts.c */
void change_layout(worker *self, item *subject);

/* external.c */
void export_and_import(worker *self, item *subject);

/* draws.c. These do nothing between frames. */
void use_item(worker *self, item *subject);
void draw_to_item(worker *self, item *subject);
void use_on_the_side(worker *self, item *subject);
void push_frame_data(worker *self, item *unused);
/* These two are not steps. The first has the open frame read some resources, and the second writes
 * those after the next frame has begun, just before the submit. */
void draw_ahead_of_uploads(worker *self);
void upload_for_earlier_draws(worker *self);

/* tables.c */
void use_tables(worker *self, item *subject);

/* transients.c. Only the first is a step. */
void use_transients(worker *self, item *unused);
void close_graph(worker *self);

/* pooled.c */
void defer_pooled(worker *self, item *unused);

/* lookups.c and pipelines.c */
void bind_pipeline(worker *self, item *unused);
void save_pipelines(worker *self, item *unused);

/* transfers.c */
void upload(worker *self, item *subject);
void clear(worker *self, item *subject);
void reserve_or_commit(worker *self, item *subject);
void read_back(worker *self, item *subject);
/* `data` is what has been pushed. */
void read_back_push(worker *self, const stow_push *push, const uint8_t *data, uint32_t size);
void finish_transfers(worker *self);

/* copies.c */
void copy(worker *self, item *subject);
void resize(worker *self, item *subject);

/* pieces.c */
void read_next_piece(worker *self, item *unused);
void stop_reading_pieces(worker *self);

/* meshes.c */
void work_on_meshes(worker *self, item *unused);
void close_arena(worker *self);

/* accels.c */
void work_on_accels(worker *self, item *unused);
void close_scene(worker *self);

/* mapped.c */
void write_mapped(worker *self, item *subject);
void read_mapped(worker *self, item *subject);

/* churn.c */
void churn(worker *self, item *unused);

/* inspect.c */
void touch(worker *self, item *subject);
void inspect_item(worker *self, item *subject);
void inspect_context(worker *self, item *unused);

/* What the steps share. A creation that fails leaves nothing but the shadow. */

/* lifetime.c */
stow_upload_flags some_upload_flags(void);
/* `data` may be NULL. */
void note_first_contents(item *made, const uint8_t *data, stow_upload_flags flags);

/* images.c */
bool create_image(worker *self, item *made, const stow_allocation_desc *memory);
bool can_blit(const item *subject);

/* own.c */
bool create_own_buffer(item *made, const stow_allocation_desc *memory);
bool create_own_image(item *made, const stow_allocation_desc *memory);
/* These two are the halves of that, around the allocation. */
void make_own_buffer(item *made, VkBufferUsageFlags usage,
                     VkExternalMemoryHandleTypeFlags external);
bool bind_own(item *made);
void destroy_own(const item *subject);
void free_when_done(stow_allocation allocation);
void destroy_when_done(VkObjectType type, uint64_t handle);

/* external.c */
bool import_host_memory(item *made, const stow_allocation_desc *memory);

/* pooled.c */
void open_pools(worker *self);
void close_pools(const worker *self);

/* lookups.c */
void release_own_pipelines(worker *self);

#endif
