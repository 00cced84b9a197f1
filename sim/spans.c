#include "spans.h"

#include "base/bits.h"
#include "base/hash.h"

/* The greatest end in the subtree, which may be empty. */
static uint64_t reach_of(const sim_span *span)
{
    return span ? stw_max(span->end, stw_max(span->reach[0], span->reach[1])) : 0;
}

static sim_span **link_to(sim_spans *spans, const sim_span *span)
{
    return span->parent ? &span->parent->children[span->parent->children[1] == span] : &spans->root;
}

static void rotate_up(sim_spans *spans, sim_span *span)
{
    sim_span *parent = span->parent;
    const int side = parent->children[1] == span;
    sim_span *inner = span->children[!side];
    *link_to(spans, parent) = span;
    span->parent = parent->parent;
    span->children[!side] = parent;
    parent->parent = span;
    parent->children[side] = inner;
    if (inner)
        inner->parent = parent;
    parent->reach[side] = span->reach[!side];
    span->reach[!side] = reach_of(parent);
}

void stw_sim_spans_insert(sim_spans *spans, sim_span *span)
{
    spans->insertions++;
    *span = (sim_span){.begin = span->begin,
                       .end = span->end,
                       .rank = (uint32_t)stw_hash(&spans->insertions, sizeof spans->insertions)};
    sim_span **link = &spans->root;
    while (*link) {
        sim_span *parent = *link;
        const int side = span->begin >= parent->begin;
        parent->reach[side] = stw_max(parent->reach[side], span->end);
        span->parent = parent;
        link = &parent->children[side];
    }
    *link = span;
    while (span->parent && span->rank > span->parent->rank)
        rotate_up(spans, span);
}

void stw_sim_spans_remove(sim_spans *spans, sim_span *span)
{
    while (span->children[0] && span->children[1])
        rotate_up(spans, span->children[span->children[1]->rank > span->children[0]->rank]);
    sim_span *child = span->children[!span->children[0]];
    uint64_t reach = stw_max(span->reach[0], span->reach[1]);
    sim_span **link = link_to(spans, span);
    *link = child;
    if (child)
        child->parent = span->parent;
    /* Above a subtree that reaches as far as it did, nothing changes. */
    for (sim_span *above = span->parent; above; above = above->parent) {
        const int side = link == &above->children[1];
        if (above->reach[side] == reach)
            break;
        above->reach[side] = reach;
        reach = reach_of(above);
        link = link_to(spans, above);
    }
}

/* The first span of the subtree that ends after `begin`, or NULL. */
static sim_span *first_reaching(sim_span *span, uint64_t begin)
{
    while (span) {
        if (span->reach[0] > begin)
            span = span->children[0];
        else if (span->end > begin)
            return span;
        else if (span->reach[1] > begin)
            span = span->children[1];
        else
            break;
    }
    return NULL;
}

sim_span *stw_sim_spans_first(const sim_spans *spans, uint64_t begin, uint64_t end)
{
    sim_span *span = first_reaching(spans->root, begin);
    return span && span->begin < end ? span : NULL;
}

sim_span *stw_sim_spans_next(sim_span *span, uint64_t begin, uint64_t end)
{
    sim_span *found = first_reaching(span->children[1], begin);
    for (; !found && span->parent; span = span->parent) {
        sim_span *parent = span->parent;
        if (parent->children[0] == span)
            found = parent->end > begin ? parent : first_reaching(parent->children[1], begin);
    }
    return found && found->begin < end ? found : NULL;
}
