#include "base/table.h"

/* A list of pages has one more entry, which leads to the list of half its size that it replaced. */
static size_t list_bytes(size_t capacity)
{
    return (capacity + 1) * sizeof(char *);
}

static bool reserve_page(stw_table *table, const stow_host *host)
{
    if (table->pages.count < table->pages.capacity)
        return true;
    const size_t capacity = table->pages.capacity ? 2 * table->pages.capacity : 8;
    char **list = stw_alloc_aligned(host, list_bytes(capacity), STW_CACHE_LINE);
    if (!list)
        return false;
    for (size_t page = 0; page < table->pages.count; page++)
        list[page] = table->pages.items[page];
    list[capacity] = (char *)table->pages.items;
    table->pages.items = list;
    table->pages.capacity = capacity;
    stw_store(&table->published_pages, list);
    return true;
}

bool stw_table_add_page(stw_table *table, const stow_host *host, size_t item_size)
{
    const uint32_t first = stw_table_end(table);
    if (first >= UINT32_MAX / 2 || !reserve_page(table, host))
        return false;
    char *page = stw_alloc_aligned(host, STW_TABLE_PAGE_ITEMS * item_size, STW_CACHE_LINE);
    if (!page)
        return false;
    table->pages.items[table->pages.count++] = page;
    stw_store(&table->published_end, stw_table_end(table));
    for (uint32_t index = first + STW_TABLE_PAGE_ITEMS; index-- > first && index > 0;)
        stw_table_put_back(table, index, item_size);
    return true;
}

void stw_table_release(stw_table *table, const stow_host *host, size_t item_size)
{
    for (size_t page = 0; page < table->pages.count; page++)
        stw_release(host, table->pages.items[page], STW_TABLE_PAGE_ITEMS * item_size);
    char **list = table->pages.items;
    for (size_t capacity = table->pages.capacity; list; capacity /= 2) {
        char **outgrown = (char **)(void *)list[capacity];
        stw_release(host, (void *)list, list_bytes(capacity));
        list = outgrown;
    }
    *table = (stw_table){0};
}
