#include "base/table.h"

bool stw_table_add_page(stw_table *table, const stow_host *host, size_t item_size)
{
    const uint32_t first = stw_table_end(table);
    if (first >= UINT32_MAX / 2 || !stw_array_reserve(host, &table->pages, 1))
        return false;
    char *page = stw_alloc_aligned(host, STW_TABLE_PAGE_ITEMS * item_size, STW_CACHE_LINE);
    if (!page)
        return false;
    table->pages.items[table->pages.count++] = page;
    for (uint32_t index = first + STW_TABLE_PAGE_ITEMS; index-- > first && index > 0;)
        stw_table_put_back(table, index, item_size);
    return true;
}

void stw_table_release(stw_table *table, const stow_host *host, size_t item_size)
{
    for (size_t page = 0; page < table->pages.count; page++)
        stw_release(host, table->pages.items[page], STW_TABLE_PAGE_ITEMS * item_size);
    stw_array_release(host, &table->pages);
    *table = (stw_table){0};
}
