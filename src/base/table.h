/* Fixed-size items reached by a 32-bit index, with reuse of freed indices. Items lie in pages, so
 * they never move, growth copies none of them, and at most one page is unused. Index 0 is never
 * given out. All zero is an empty table. Every call on a table passes the same item size. */
#ifndef STW_BASE_TABLE_H
#define STW_BASE_TABLE_H

#include "base/array.h"
#include "base/atomic.h"

#include <string.h>

#define STW_TABLE_PAGE_ITEMS 64U

typedef struct stw_table {
    STW_ARRAY(char *) pages;
    /* Copies for readers without a lock. Outgrown lists of pages last as long as the table. */
    STW_ATOMIC(char **) published_pages;
    stw_atomic_u32 published_end;
    /* Free items are chained through their first four bytes; the rest is left as it was. */
    uint32_t first_free;
    uint32_t free_count;
} stw_table;

bool stw_table_add_page(stw_table *table, const stow_host *host, size_t item_size);
void stw_table_release(stw_table *table, const stow_host *host, size_t item_size);

/* Indices below this can be looked up. Items that were never used are zero but for the chain. */
static inline uint32_t stw_table_end(const stw_table *table)
{
    return (uint32_t)table->pages.count * STW_TABLE_PAGE_ITEMS;
}

/* An item, given the table's list of pages as it was at any time since the item's page came. */
static inline void *stw_table_item_in(char *const *pages, uint32_t index, size_t item_size)
{
    return pages[index / STW_TABLE_PAGE_ITEMS] + index % STW_TABLE_PAGE_ITEMS * item_size;
}

static inline void *stw_table_at(const stw_table *table, uint32_t index, size_t item_size)
{
    return stw_table_item_in(table->pages.items, index, item_size);
}

/* The next two are stw_table_end and stw_table_at for use while others may change the table. */
static inline uint32_t stw_table_peek_end(stw_table *table)
{
    return stw_load(&table->published_end);
}

static inline void *stw_table_peek(stw_table *table, uint32_t index, size_t item_size)
{
    return stw_table_item_in(stw_load(&table->published_pages), index, item_size);
}

/* Ensures that the next `count` takes succeed, for a `count` below a page. */
static inline bool stw_table_reserve(stw_table *table, const stow_host *host, uint32_t count,
                                     size_t item_size)
{
    return table->free_count >= count || stw_table_add_page(table, host, item_size);
}

/* Takes an item that was reserved. */
static inline uint32_t stw_table_take(stw_table *table, size_t item_size)
{
    const uint32_t index = table->first_free;
    memcpy(&table->first_free, stw_table_at(table, index, item_size), sizeof table->first_free);
    table->free_count--;
    return index;
}

static inline void stw_table_put_back(stw_table *table, uint32_t index, size_t item_size)
{
    memcpy(stw_table_at(table, index, item_size), &table->first_free, sizeof table->first_free);
    table->first_free = index;
    table->free_count++;
}

#endif
