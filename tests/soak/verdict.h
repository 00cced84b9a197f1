/* Counting what happened, judging each result, and ending the run on a failure. */
#ifndef TESTS_SOAK_VERDICT_H
#define TESTS_SOAK_VERDICT_H

#include "base/atomic.h"
#include "base/compiler.h"

#include <stowage/base.h>

/* clang-format off */
/* Public functions, without their prefix. */
#define OPERATIONS(X)                                                                              \
    X(create) X(allocate) X(allocate_slice) X(allocate_for_buffer) X(free) X(allocation_get_info)  \
    X(allocation_set_name) X(allocation_set_priority) X(allocation_pin) X(flush_mapped)            \
    X(invalidate_mapped) X(pool_create) X(pool_destroy) X(pool_get_usage) X(plan_moves)            \
    X(pool_trim) X(get_heap_stats)                                                                 \
    X(move_commit) X(move_decline) X(touch_allocations) X(memory_trim) X(get_stats) X(get_blocks)  \
    X(get_activity) X(set_heap_cap) X(set_domain_cap) X(set_category_cap) X(buffer_create)         \
    X(slice_create) X(buffer_destroy) X(buffer_get_info) X(buffer_write) X(buffer_read)            \
    X(buffer_map) X(texture_create) X(target_create) X(image_destroy) X(image_get_info)            \
    X(image_peek_info) X(buffer_peek_info) X(addresses_get_table) X(addresses_get_index)                                                                             \
    X(image_get_view) X(image_resize) X(texture_set_first_mip) X(touch_buffers) X(touch_images)    \
    X(bindless_get_set) X(bindless_get_index) X(compact) X(upload_buffer) X(upload_image)          \
    X(upload_pieces) X(upload_ready) X(reserve_buffer) X(reserve_image) X(reservation_commit) X(reservation_cancel) \
    X(copy_buffer) X(copy_image) X(buffer_resize) X(readback_next) X(geometry_arena_create)        \
    X(geometry_arena_destroy) X(geometry_arena_get_info) X(mesh_create) X(mesh_destroy)            \
    X(mesh_get_info) X(mesh_upload)                                                                \
    X(transients_create) X(transients_destroy) X(transients_plan) X(transients_begin_pass)         \
    X(accel_create) X(accel_update) X(accel_set_instances) X(accel_destroy) X(accel_get_handle)    \
    X(accel_get_info)                                                                              \
    X(clear_buffer) X(clear_image) X(generate_mips) X(transition_image) X(readback_buffer)         \
    X(readback_image) X(readback_get_data) X(readback_release) X(defer) X(defer_free) X(collect)   \
    X(collect_idle) X(frame_begin) X(frame_end) X(frame_abandon) X(frame_submit) X(submit)         \
    X(flush) X(flush_cancel) X(timeline_create) X(timeline_submitted) X(timeline_completed)        \
    X(swapchain_retire) X(submit2) X(frame_submit2) X(flush_around) X(flush_around2) X(get_waits)  \
    X(hold)                                                                                        \
    X(point_reached) X(point_wait) X(binding_get) X(writer_push) X(prepare) X(check_structures)    \
    X(check_guards) X(get_readout) X(write_snapshot) X(destroy) X(allocate_for_image)              \
    X(bind_buffer) X(bind_image) X(allocation_get_name) X(allocation_get_user_data)                \
    X(allocation_set_user_data) X(rank_memory_types) X(memory_tick) X(export_fd) X(import)         \
    X(buffer_get_address) X(buffer_peek_address) X(get_format_features) X(image_create)            \
    X(image_set_state) X(sampler_get)                                                              \
    X(bindless_get_view_index) X(bindless_get_sampler_index) X(bindless_end_placeholder)           \
    X(bindless_get_layout) X(defer_destroy) X(collect_pool) X(timeline_destroy)                    \
    X(timeline_get_semaphore) X(report_device_lost) X(frame_writer) X(frame_push)                  \
    X(frame_reserve) X(writer_reserve) X(check_use) X(get_checks_fired) X(trace_mark) X(pipelines_create)           \
    X(pipelines_destroy) X(pipelines_save) X(pipelines_acquire_cache) X(pipelines_release_cache)   \
    X(pipelines_get_cache_path) X(pipelines_get_stats) X(pipelines_drop) X(shader_get)             \
    X(shader_load)                                                                                 \
    X(set_layout_get) X(set_layout_wrap) X(pipeline_layout_get) X(pipeline_layout_wrap)            \
    X(render_pass_wrap) X(compute_pipeline_get) X(graphics_pipeline_get)

#define EVENTS(X)                                                                                  \
    X(comparisons) X(side_flushes) X(compactions) X(evictions) X(promotions) X(evict_callbacks)                    \
    X(pressure_callbacks) X(background_uploads) X(lagging_frames) X(overlapping_frames)            \
    X(host_failures) X(driver_failures) X(refusals) X(losses) X(compressed_uploads)                \
    X(pitched_uploads) X(foreign_image_writes) X(foreign_in_background) X(frame_writes)            \
    X(side_reads) X(side_writes) X(acquiring_writes) X(acquiring_transitions) X(dedicated_imports) \
    X(block_imports) X(host_imports) X(pooled_frees) X(dropped_pipelines) X(warm_starts)        \
    X(small_host_copies) X(overflow_host_copies) X(host_copied_mips) X(host_copies_restreamed)     \
    X(host_copies_compacted) X(host_copies_evicted) X(host_copies_promoted)                       \
    X(mesh_moves)                                                                                  \
    X(compacted_accels) X(grown_top_levels) X(traces)                                              \
    X(minimised_frames) X(forgotten_frames) X(frameless_submits) X(uploads_after_moves)            \
    X(chained_images) X(chained_buffers) X(joined_loaders) X(deferred_pipelines)
/* clang-format on */

#define OPERATION_ENUMERATOR(name) OP_##name,
#define EVENT_ENUMERATOR(name) EVENT_##name,
typedef enum tally {
    OPERATIONS(OPERATION_ENUMERATOR) EVENTS(EVENT_ENUMERATOR) TALLIES,
    FIRST_EVENT = EVENT_comparisons
} tally;

/* Prints the cause, the seed and the options, and ends the program. */
STW_PRINTF(1, 2) _Noreturn void fail(const char *format, ...);
#define require(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))

/* For what every thread must be given alike. `*first` starts as zero. */
void require_same(stw_atomic_u64 *first, uint64_t given, const char *what);

/* Each thread counts for itself, and hands its counts in now and then. */
void count(tally what);
void hand_in_counts(void);
uint64_t operations_handed_in(void);
uint64_t total_of(tally what);
void print_counts(void);
/* The name of something that is possible and has not happened, or NULL. */
const char *find_missing(bool (*is_possible)(tally what));

/* Fails unless the result is success, or a refusal for which the soak has given cause. */
stow_result judge(tally operation, stow_result result);
/* For a call whose one right answer is `expected`. */
void judge_exactly(tally operation, stow_result result, stow_result expected);

/* Each calls stow_NAME on the episode's context. TRY says whether it succeeded. */
#define CALL(name, ...) judge(OP_##name, stow_##name(episode.context, __VA_ARGS__))
#define TRY(name, ...) (CALL(name, __VA_ARGS__) == STOW_OK)
#define EXPECT(result, name, ...)                                                                  \
    judge_exactly(OP_##name, stow_##name(episode.context, __VA_ARGS__), result)
#define MUST(name, ...) EXPECT(STOW_OK, name, __VA_ARGS__)
/* For a function that has no stow_result. */
#define ASK(name, ...) (count(OP_##name), stow_##name(episode.context, __VA_ARGS__))

/* Excuses the failure of the call that this thread is in. */
void note_injected(tally event);
/* The next call uploads this much without `progress`, which a staging cap may be too small for. */
void note_upload_at_once(size_t size);
/* The next call uploads and may wait, so only a cap can make it give STOW_TRY_AGAIN. */
void note_patient_upload(void);
/* The next call's contract allows it this error, which depends on what other threads are doing. */
void note_allowed(stow_result error);
/* The context's log callback. */
void judge_message(void *user, stow_log_level level, stow_result result, const char *message);

#endif
