#include "memory/label.h"

#include "memory/shard.h"

static stw_label *label_at(const stw_shard *shard, uint32_t record)
{
    return &shard->label_pages.items[record / STW_TABLE_PAGE_ITEMS][record % STW_TABLE_PAGE_ITEMS];
}

static bool prepare_page(const stow_host *host, stw_shard *shard, size_t page)
{
    if (!stw_array_reserve(host, &shard->label_pages,
                           (size_t)stw_excess(page + 1, shard->label_pages.count)))
        return false;
    shard->label_pages.count = shard->label_pages.capacity;
    if (!shard->label_pages.items[page])
        shard->label_pages.items[page] = stw_alloc(host, STW_LABEL_PAGE_SIZE);
    return shard->label_pages.items[page] != NULL;
}

stw_label stw_label_of(const stw_shard *shard, uint32_t record)
{
    return stw_record_at(shard, record)->labelled ? *label_at(shard, record) : (stw_label){0};
}

bool stw_label_set(stow_context *context, stw_shard *shard, uint32_t record, const char *name,
                   void *user_data)
{
    if (!prepare_page(&context->host, shard, record / STW_TABLE_PAGE_ITEMS))
        return false;
    stw_label *label = label_at(shard, record);
    if (name != label->name) {
        char *copy = name ? stw_copy_string(&context->host, name) : NULL;
        if (name && !copy)
            return false;
        stw_release_string(&context->host, label->name);
        label->name = copy;
    }
    label->user_data = user_data;
    stw_record_at(shard, record)->labelled = true;
    stw_record_at(shard, record)->named = name != NULL;
    return true;
}

void stw_label_clear(stow_context *context, stw_shard *shard, uint32_t record)
{
    stw_label *label = label_at(shard, record);
    stw_release_string(&context->host, label->name);
    *label = (stw_label){0};
    stw_record_at(shard, record)->labelled = false;
    stw_record_at(shard, record)->named = false;
}

static stow_result read_label(stow_context *context, stow_allocation allocation, stw_label *label)
{
    stw_shard *shard;
    *label = (stw_label){0};
    if (!stw_record_lock(context, allocation, &shard))
        return stw_fail_stale(context, allocation);
    *label = stw_label_of(shard, stw_record_index_of(allocation));
    stw_shard_unlock(shard);
    return STOW_OK;
}

/* Replaces whichever of the two parts is given. */
static stow_result write_label(stow_context *context, stow_allocation allocation,
                               const char *const *name, void *const *user_data)
{
    stw_shard *shard;
    if (!stw_record_lock(context, allocation, &shard))
        return stw_fail_stale(context, allocation);
    const uint32_t record = stw_record_index_of(allocation);
    const stw_label old = stw_label_of(shard, record);
    const bool set = stw_label_set(context, shard, record, name ? *name : old.name,
                                   user_data ? *user_data : old.user_data);
    stw_shard_unlock(shard);
    return set ? STOW_OK : stw_fail_host_memory(&context->host, "an allocation's label");
}

stow_result stow_allocation_set_name(stow_context *context, stow_allocation allocation,
                                     const char *name)
{
    return write_label(context, allocation, &name, NULL);
}

stow_result stow_allocation_set_user_data(stow_context *context, stow_allocation allocation,
                                          void *user_data)
{
    return write_label(context, allocation, NULL, &user_data);
}

stow_result stow_allocation_get_name(stow_context *context, stow_allocation allocation,
                                     const char **name)
{
    stw_label label;
    const stow_result result = read_label(context, allocation, &label);
    *name = label.name;
    return result;
}

stow_result stow_allocation_get_user_data(stow_context *context, stow_allocation allocation,
                                          void **user_data)
{
    stw_label label;
    const stow_result result = read_label(context, allocation, &label);
    *user_data = label.user_data;
    return result;
}
