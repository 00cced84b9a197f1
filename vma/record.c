#include "record.h"

static const size_t volume_size = STW_VMA_VOLUME_PAGES * sizeof(stw_vma_branch);

/* Where the branch leads: to `made`, unless another thread came first. `made` may be NULL. */
static void *graft(stw_vma_branch *branch, const stow_host *host, void *made, size_t size)
{
    void *found = NULL;
    if (!made || stw_compare_exchange(branch, &found, made))
        return made;
    stw_release(host, made, size);
    return found;
}

stw_vma_record *stw_vma_record_make(stw_vma_records *records, const stow_host *host,
                                    stow_allocation allocation)
{
    const uint32_t number = stow_allocation_slot(allocation) / STW_VMA_PAGE_RECORDS;
    stw_vma_branch *volume = &records->volumes[number / STW_VMA_VOLUME_PAGES];
    stw_vma_branch *pages = stw_load(volume);
    if (!pages)
        pages = graft(volume, host, stw_alloc(host, volume_size), volume_size);
    if (pages && !stw_load(&pages[number % STW_VMA_VOLUME_PAGES])) {
        stw_vma_page *page = stw_alloc_aligned(host, sizeof *page, STW_CACHE_LINE);
        for (uint32_t at = 0; page && at < STW_VMA_PAGE_RECORDS; at++)
            page->records[at].id = &page->ids[at];
        graft(&pages[number % STW_VMA_VOLUME_PAGES], host, page, sizeof *page);
    }
    return stw_vma_record_at(records, allocation);
}

void stw_vma_record_trade_places(stw_vma_record *a, stw_vma_record *b)
{
    stw_store(&a->memory, stw_exchange(&b->memory, stw_load(&a->memory)));
    stw_store(&a->offset, stw_exchange(&b->offset, stw_load(&a->offset)));
    stw_store(&a->address, stw_exchange(&b->address, stw_load(&a->address)));
    stw_store(&a->type, stw_exchange(&b->type, stw_load(&a->type)));
    const uint8_t a_traits = stw_load(&a->traits);
    const uint8_t b_traits = stw_load(&b->traits);
    const uint8_t differing = (a_traits ^ b_traits) & STW_VMA_HOLDS_MAPPING;
    stw_store(&a->traits, (uint8_t)(a_traits ^ differing));
    stw_store(&b->traits, (uint8_t)(b_traits ^ differing));
}

void stw_vma_records_visit(stw_vma_records *records,
                           void (*visit)(void *user, stw_vma_record *record), void *user)
{
    for (uint32_t volume = 0; volume < STW_VMA_VOLUMES; volume++) {
        stw_vma_branch *pages = stw_load(&records->volumes[volume]);
        for (uint32_t number = 0; pages && number < STW_VMA_VOLUME_PAGES; number++) {
            stw_vma_page *page = stw_load(&pages[number]);
            for (uint32_t at = 0; page && at < STW_VMA_PAGE_RECORDS; at++)
                if (stw_load(&page->ids[at]))
                    visit(user, &page->records[at]);
        }
    }
}

void stw_vma_records_release(stw_vma_records *records, const stow_host *host)
{
    for (uint32_t volume = 0; volume < STW_VMA_VOLUMES; volume++) {
        stw_vma_branch *pages = stw_load(&records->volumes[volume]);
        for (uint32_t number = 0; pages && number < STW_VMA_VOLUME_PAGES; number++) {
            stw_vma_page *page = stw_load(&pages[number]);
            for (uint32_t at = 0; page && at < STW_VMA_PAGE_RECORDS; at++)
                stw_release_string(host, stw_load(&page->records[at].name));
            stw_release(host, page, sizeof *page);
        }
        stw_release(host, (void *)pages, volume_size);
    }
}
