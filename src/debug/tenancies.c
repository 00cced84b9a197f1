/* The transients are copied out first, since the caller's `write` runs with no lock held. */
#include "debug/tenancies.h"

#include "memory/request.h"
#include "transient/transient.h"

typedef struct copied_tenancy {
    stw_tenancy tenancy;
    char *name;
    /* Its serial. */
    uint64_t block;
    VkDeviceSize allocation_offset;
    VkDeviceSize allocation_size;
} copied_tenancy;

typedef struct tenancy_list {
    stow_context *context;
    STW_ARRAY(copied_tenancy) copies;
    bool out_of_memory;
} tenancy_list;

static void copy_tenancy(void *user, const stw_tenancy *tenancy)
{
    tenancy_list *list = user;
    const stow_host *host = &list->context->host;
    stow_allocation_info place;
    const stw_block *block;
    if (stw_locate(list->context, tenancy->allocation, &place, &block) != STOW_OK)
        return;
    copied_tenancy copy = {*tenancy, NULL, block->serial, place.offset, place.size};
    if (tenancy->name)
        copy.name = stw_copy_string(host, tenancy->name);
    if ((tenancy->name && !copy.name) || !stw_array_push(host, &list->copies, copy)) {
        stw_release_string(host, copy.name);
        list->out_of_memory = true;
    }
}

static void write_tenancy(stw_json *json, const copied_tenancy *copy)
{
    const stw_tenancy *tenancy = &copy->tenancy;
    stw_json_open(json, NULL, '{');
    stw_json_number(json, "block", copy->block);
    stw_json_number(json, "allocation", copy->allocation_offset);
    stw_json_number(json, "allocation_size", copy->allocation_size);
    stw_json_number(json, "offset", copy->allocation_offset + tenancy->offset);
    stw_json_number(json, "size", tenancy->size);
    stw_json_number(json, "first_pass", tenancy->first_pass);
    stw_json_number(json, "last_pass", tenancy->last_pass);
    stw_json_number(json, "queues", tenancy->queues);
    if (copy->name)
        stw_json_text(json, "name", copy->name);
    stw_json_close(json, '}');
}

bool stw_write_tenancies(stow_context *context, stw_json *json)
{
    tenancy_list list = {.context = context};
    stw_visit_transients(context, copy_tenancy, &list);
    if (list.copies.count) {
        stw_json_open(json, "transients", '[');
        for (size_t at = 0; at < list.copies.count; at++) {
            write_tenancy(json, &list.copies.items[at]);
            stw_release_string(&context->host, list.copies.items[at].name);
        }
        stw_json_close(json, ']');
    }
    stw_array_release(&context->host, &list.copies);
    return !list.out_of_memory;
}
