#include "resource/chains.h"

#include "base/hash.h"

#include <string.h>

typedef struct kept_chain {
    const void *head;
    size_t size;
    /* `size` bytes of the flat chain, and then as many of the linked one. */
    uint64_t bytes[];
} kept_chain;

/* The chains are locked. NULL when out of host memory. */
static const kept_chain *find_or_add_chain(stow_context *context, stw_extends_bits extends,
                                           const stw_flat_chain *flat)
{
    stw_map *chains = &context->resources->chains;
    const size_t size = flat->size;
    stw_map_search search = {.key = stw_hash(flat->bytes, size)};
    while (stw_map_next_candidate(chains, &search)) {
        const kept_chain *known = (const kept_chain *)(uintptr_t)search.value;
        if (known->size == size && memcmp(known->bytes, flat->bytes, size) == 0)
            return known;
    }
    kept_chain *chain = stw_alloc(&context->host, sizeof *chain + 2 * size);
    if (!chain || !stw_map_put(chains, &context->host, search.key, (uintptr_t)chain)) {
        stw_release(&context->host, chain, sizeof *chain + 2 * size);
        return NULL;
    }
    chain->size = size;
    memcpy(chain->bytes, flat->bytes, size);
    void *linked = memcpy((char *)chain->bytes + size, flat->bytes, size);
    stw_link_chains(linked, size, &(stw_chain_head){extends, &chain->head}, 1);
    return chain;
}

stow_result stw_keep_chain(stow_context *context, stw_extends_bits extends, const void **next,
                           const void **kept)
{
    stw_flat_chain flat;
    const stow_result result = stw_flatten_chain(&context->host, *next, extends, &flat);
    if (result != STOW_OK)
        return result;
    const void *copy = NULL;
    if (flat.size) {
        stw_mutex_lock(&context->resources->chain_lock);
        const kept_chain *chain = find_or_add_chain(context, extends, &flat);
        stw_mutex_unlock(&context->resources->chain_lock);
        if (!chain)
            return stw_fail_host_memory(&context->host, "a copy of `next`");
        copy = chain->head;
    }
    if (!flat.incomplete)
        *next = copy;
    if (kept)
        *kept = copy;
    return STOW_OK;
}

void stw_release_chains(stow_context *context)
{
    stw_map *chains = &context->resources->chains;
    for (size_t at = 0; at < chains->capacity; at++) {
        kept_chain *chain = (kept_chain *)(uintptr_t)chains->entries[at].value;
        if (chains->entries[at].key)
            stw_release(&context->host, chain, sizeof *chain + 2 * chain->size);
    }
    stw_map_release(chains, &context->host);
}
