/* Tickets for the commands that a higher module adds to the main queue's flushes. */
#include "transfer/state.h"

/* A batch is among the returned from its closing until it is sent. */
static uint64_t last_closed_batch(const stw_stream *stream)
{
    if (stw_list_is_empty(&stream->returned))
        return stw_flushed_batch(stream);
    return STW_OWNER_OF(stream->returned.previous, stw_batch, link)->number;
}

uint64_t stw_last_closed_batch(stow_context *context)
{
    stw_mutex_lock(&context->transfers->lock);
    const uint64_t number = last_closed_batch(&context->transfers->main);
    stw_mutex_unlock(&context->transfers->lock);
    return number;
}

uint64_t stw_last_submitted_batch(stow_context *context)
{
    const stw_stream *stream = &context->transfers->main;
    stw_mutex_lock(&context->transfers->lock);
    uint64_t number = stream->retired_through;
    for (stw_link *link = stream->in_flight.previous; link != &stream->in_flight;
         link = link->previous) {
        const stw_batch *batch = STW_OWNER_OF(link, stw_batch, link);
        if (stw_is_submitted(context, batch->point)) {
            number = batch->flushed_through;
            break;
        }
    }
    stw_mutex_unlock(&context->transfers->lock);
    return number;
}

stw_job_ticket stw_commit_job(stow_context *context, bool reads_foreign)
{
    stw_transfers *transfers = context->transfers;
    stw_stream *stream = &transfers->main;
    stw_mutex_lock(&transfers->lock);
    stream->open.owes_tickets = true;
    /* A flush that is taken back lowers the open batch's number, and tickets must not follow. */
    const stw_job_ticket ticket = {stw_max(stream->number, stw_load(&transfers->latest_job)),
                                   last_closed_batch(stream)};
    stw_store(&transfers->latest_job, ticket.batch);
    stream->highest_ticket = stw_max(stream->highest_ticket, ticket.batch);
    if (reads_foreign)
        stw_note_foreign_transfer(context, (stw_transfer_point){.main = ticket.batch});
    stw_mutex_unlock(&transfers->lock);
    return ticket;
}

uint64_t stw_background_batch_of(stow_context *context, const stw_backing *backing)
{
    stw_mutex_lock(&context->transfers->lock);
    const uint64_t number = backing->last_transfer.background;
    stw_mutex_unlock(&context->transfers->lock);
    return number;
}

uint64_t stw_last_arrived_batch(stow_context *context)
{
    stw_mutex_lock(&context->transfers->lock);
    const uint64_t number = context->transfers->background.retired;
    stw_mutex_unlock(&context->transfers->lock);
    return number;
}

bool stw_can_main_queue_compute(const stow_context *context)
{
    return context->transfers->main.properties.queueFlags & VK_QUEUE_COMPUTE_BIT;
}

void stw_backing_let_go(stow_context *context, stw_backing *backing)
{
    if (stw_fetch_sub(&backing->holders, 1) == 1)
        stw_reconsider_deletions(context);
}
