/* Uploading many pieces of one buffer in one call.
 *
 * The pieces are sorted by offset. Those that are small and overlap no other need no order, so they
 * are packed into scatter ops, each with the kernel's table at the front of its staging. The rest
 * are ordinary uploads, in the order in which they were given. */
#include "transfer/backpressure.h"
#include "transfer/commit.h"
#include "transfer/region.h"
#include "transfer/staging.h"
#include "transfer/submit.h"

#include <inttypes.h>

enum {
    /* The most that a piece's alignment in staging wastes. */
    PIECE_PADDING = 16,
    /* How many pieces ahead their data is fetched, since sorting scatters the reads. */
    FETCH_DISTANCE = 12
};

typedef struct scattering {
    stow_context *context;
    const stow_buffer_region *region;
    const stow_buffer_piece *pieces;
    /* The region, resolved. */
    stw_transfer whole;
    stw_staging_demand demand;
    /* The most staging that one op takes. */
    VkDeviceSize limit;
    stow_ticket ticket;
} scattering;

/* In a scatter op's staging. */
static VkDeviceSize packed_size(VkDeviceSize size)
{
    return stw_count_entries(size) * sizeof(stw_piece) + stw_align_up(size, 4);
}

/* Lists the pieces that are not empty, and adds up the staging that they need. */
static stow_result list_pieces(scattering *s, size_t count, stw_keyed *ranges, size_t *listed)
{
    const VkDeviceSize room = s->whole.op.buffer.size;
    size_t next = 0;
    VkDeviceSize staged = 0;
    for (size_t at = 0; at < count; at++) {
        const stow_buffer_piece *piece = &s->pieces[at];
        if (!piece->size)
            continue;
        if (!piece->data)
            return stw_fail(&s->context->host, STOW_ERROR_INVALID_ARGUMENT, "piece %zu has no data",
                            at);
        if (!stw_range_fits(piece->offset, piece->size, room))
            return stw_fail(&s->context->host, STOW_ERROR_INVALID_ARGUMENT,
                            "piece %zu, of %zu bytes at %" PRIu64 ", lies outside its region of "
                            "%" PRIu64 " bytes",
                            at, piece->size, piece->offset, room);
        ranges[next++] = stw_keyed_range(piece->offset, piece->size, at);
        staged += packed_size(piece->size) + PIECE_PADDING;
    }
    *listed = next;
    s->demand.indivisible = staged;
    return STOW_OK;
}

/* Closes the sorted ranges up to those that can be packed, and returns their number. The others go
 * to `loose`, with their places in the call for keys. */
static size_t part_pieces(const scattering *s, stw_keyed *ranges, size_t count, stw_keyed *loose)
{
    size_t packed = 0;
    uint64_t furthest = 0;
    for (size_t at = 0; at < count; at++) {
        const stw_keyed range = ranges[at];
        if (stw_overlaps_another(ranges, count, at, &furthest) || range.size > STW_LONGEST_PIECE ||
            packed_size(range.size) > s->limit)
            *loose++ = (stw_keyed){.key = range.index, .index = range.index};
        else
            ranges[packed++] = range;
    }
    return packed;
}

/* Makes `op` a scatter of as many of the ranges as one can take, and returns their number. */
static size_t cut_scatter(const scattering *s, const stw_keyed *ranges, size_t count, stw_op *op,
                          VkDeviceSize *staged)
{
    const VkDeviceSize window = stw_kernel_window_size(&s->context->device);
    size_t entries = 0;
    size_t taken = 0;
    uint64_t edges = 0;
    VkDeviceSize size = 0;
    for (; taken < count; taken++) {
        const stw_keyed *range = &ranges[taken];
        if (size + packed_size(range->size) > s->limit || range->key - ranges->key >= window ||
            entries + stw_count_entries(range->size) > STW_MOST_ENTRIES)
            break;
        size += packed_size(range->size);
        entries += stw_count_entries(range->size);
        edges |= (range->key - ranges->key) | range->size;
    }
    STW_ASSERT(taken);
    op->buffer.offset += ranges->key;
    op->buffer.size = ranges[taken - 1].key + ranges[taken - 1].size - ranges->key;
    op->with.scatter.entries = (uint32_t)entries;
    op->with.scatter.ragged = edges % 4;
    *staged = size;
    return taken;
}

static void fill_scatter(const scattering *s, const stw_keyed *ranges, size_t count,
                         const stw_op *op)
{
    char *staging = stw_staging_data(&op->staging);
    stw_piece *entries = (void *)staging;
    uint32_t source = op->with.scatter.entries * (uint32_t)sizeof(stw_piece);
    for (size_t at = 0; at < count; at++) {
        const stw_keyed *range = &ranges[at];
        if (at + 2 * (size_t)FETCH_DISTANCE < count) {
            const stow_buffer_piece *soon = &s->pieces[range[FETCH_DISTANCE].index];
            STW_PREFETCH(&s->pieces[range[2 * (size_t)FETCH_DISTANCE].index].data);
            STW_PREFETCH(soon->data);
            STW_PREFETCH((const char *)soon->data + range[FETCH_DISTANCE].size - 1);
        }
        memcpy(staging + source, s->pieces[range->index].data, range->size);
        entries = stw_write_entries(
            entries, (stw_piece){source, (uint32_t)(range->key - ranges->key), range->size});
        source += (uint32_t)stw_align_up(range->size, 4);
    }
}

static stow_result upload_packed(scattering *s, const stw_keyed *ranges, size_t count)
{
    stow_context *context = s->context;
    const VkDeviceSize alignment =
        stw_max(context->device.limits.minStorageBufferOffsetAlignment, PIECE_PADDING);
    for (size_t done = 0, taken; done < count; done += taken) {
        stw_transfer transfer = s->whole;
        VkDeviceSize staged;
        taken = cut_scatter(s, ranges + done, count - done, &transfer.op, &staged);
        stow_result result =
            stw_take_staging(context, &s->demand, staged, alignment, &transfer.op.staging);
        if (result != STOW_OK)
            return result;
        fill_scatter(s, ranges + done, taken, &transfer.op);
        result = stw_commit_for_ticket(context, &transfer, &s->ticket);
        if (result != STOW_OK)
            return result;
        stw_keep_streams_moving(context);
    }
    return STOW_OK;
}

static stow_result upload_loose(scattering *s, const stw_keyed *loose, size_t count)
{
    stow_result result = STOW_OK;
    for (size_t at = 0; at < count && result == STOW_OK; at++) {
        const stow_buffer_piece *piece = &s->pieces[loose[at].index];
        stow_buffer_region region = *s->region;
        region.offset += piece->offset;
        region.size = piece->size;
        const stow_upload_desc desc = {.data = piece->data, .flags = s->demand.flags};
        result = stow_upload_buffer(s->context, &region, &desc, &s->ticket);
    }
    return result;
}

/* `ranges` has room for twice `count`. */
static stow_result upload_pieces(scattering *s, size_t count, stw_keyed *ranges)
{
    stw_keyed *loose = ranges + count;
    size_t listed = 0;
    stow_result result = list_pieces(s, count, ranges, &listed);
    if (result == STOW_OK)
        result = stw_admit_upload(s->context, &s->demand);
    if (result != STOW_OK)
        return result;

    stw_sort_keyed(ranges, loose, listed);
    const size_t packed = part_pieces(s, ranges, listed, loose);
    stw_sort_keyed(loose, ranges + packed, listed - packed);
    result = upload_packed(s, ranges, packed);
    if (result == STOW_OK)
        result = upload_loose(s, loose, listed - packed);
    if (result == STOW_OK)
        stw_finish_upload(s->context, &s->demand);
    return result;
}

stow_result stow_upload_pieces(stow_context *context, const stow_buffer_region *region,
                               const stow_buffer_piece *pieces, uint32_t count,
                               stow_upload_flags flags, stow_ticket *ticket)
{
    stw_set_ticket(ticket, (stw_transfer_point){0});
    scattering s = {.context = context,
                    .region = region,
                    .pieces = pieces,
                    .demand.flags = flags & STOW_UPLOAD_NO_WAIT};
    stow_result result =
        stw_resolve_buffer_region(context, region, STW_OP_SCATTER_BUFFER, 0, &s.whole);
    if (result == STOW_OK)
        result = stw_check_upload_flags(context, flags);
    if (result == STOW_OK)
        result = stw_require_live_device(context);
    if (result != STOW_OK || !count)
        return result;
    if (!pieces)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "the %u pieces are NULL",
                        count);
    s.limit = stw_min(stw_piece_limit(context), stw_kernel_window_size(&context->device));

    const uint64_t size = UINT64_C(2) * count * sizeof(stw_keyed);
    stw_keyed *ranges = size <= SIZE_MAX / 2 ? stw_alloc(&context->host, (size_t)size) : NULL;
    if (!ranges)
        return stw_fail_host_memory(&context->host, "an upload");
    result = upload_pieces(&s, count, ranges);
    stw_release(&context->host, ranges, (size_t)size);
    if (ticket)
        *ticket = s.ticket;
    return result;
}
