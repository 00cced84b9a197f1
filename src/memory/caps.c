#include "memory/caps.h"

#include "memory/record.h"
#include "memory/upkeep.h"

#include <inttypes.h>

static stow_result set_block_cap(stow_context *context, stw_account *account, VkDeviceSize cap)
{
    stw_set_cap(context, account, cap);
    stw_drop_thread_caches(context);
    stw_return_blocks_over_limits(context);
    return STOW_OK;
}

stow_result stow_set_heap_cap(stow_context *context, uint32_t heap, VkDeviceSize cap)
{
    if (heap >= context->device.memory.memoryHeapCount)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "there is no heap %u; the device has %u", heap,
                        context->device.memory.memoryHeapCount);
    return set_block_cap(context, stw_heap_account(context, heap), cap);
}

stow_result stow_set_domain_cap(stow_context *context, stow_domain domain, VkDeviceSize cap)
{
    if (!stow_domain_name(domain))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "there is no domain %d",
                        domain);
    return set_block_cap(context, stw_domain_account(context, domain), cap);
}

void stw_category_charge_now(stow_context *context, const stw_shard *shard,
                             stow_allocation allocation)
{
    STW_ASSERT_HELD(&shard->lock);
    stw_record *record = stw_record_at(shard, stw_record_index_of(allocation));
    if (!record->charged)
        stw_fetch_add(&stw_category_account(context, record->category)->used,
                      stw_record_size(shard, record));
    record->charged = true;
}

/* Charges what was allocated while the category had no cap. */
static void charge_category(stow_context *context, uint32_t category)
{
    STW_ASSERT(stw_is_frozen(context));
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        if (!shard->categories[category].allocations)
            continue;
        for (uint32_t index = 1; index < stw_table_end(&shard->records); index++) {
            const stw_record *record = stw_record_at(shard, index);
            if (stw_record_is_live(record) && record->category == category)
                stw_category_charge_now(context, shard, stw_allocation_at(shard, index));
        }
    }
}

stow_result stow_set_category_cap(stow_context *context, uint32_t category, VkDeviceSize cap)
{
    if (!category || category >= STOW_MAX_CATEGORIES)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "categories 1 to %u can be capped, not %u", STOW_MAX_CATEGORIES - 1,
                        category);
    stw_account *account = stw_category_account(context, category);
    stw_freeze(context);
    if (cap && !stw_account_cap(account))
        charge_category(context, category);
    stw_set_cap(context, account, cap);
    stw_thaw(context);
    return STOW_OK;
}

typedef struct admission {
    stw_charge charge;
    const stw_terms *terms;
} admission;

static stow_result try_admission(stow_context *context, void *user, stw_shortfall *shortfall)
{
    const admission *asked = user;
    if (stw_admit(context, &asked->charge, 1, asked->terms, shortfall))
        return STOW_OK;
    return STOW_ERROR_NO_SPACE;
}

stow_result stw_category_admit(stow_context *context, const stow_allocation_desc *desc,
                               const stw_terms *terms, VkDeviceSize size,
                               stw_category_charge *charge)
{
    *charge = (stw_category_charge){0};
    if (desc->category >= STOW_MAX_CATEGORIES ||
        !stw_account_cap(stw_category_account(context, desc->category)))
        return STOW_OK;
    const stw_intent_rule *rule = &stw_intent_rules[terms->intent];
    admission asked = {{stw_category_account(context, desc->category), size}, terms};
    stw_shortfall shortfall;
    if (stw_try_reclaiming(context, rule->last_reclaimer, try_admission, &asked, &shortfall) ==
        STOW_OK) {
        *charge = asked.charge;
        return STOW_OK;
    }
    if (!rule->reports_refusal)
        return STOW_ERROR_NO_SPACE;
    if (stw_should_wait(context, &shortfall, stw_waiter_of(desc, size)))
        return STOW_TRY_AGAIN;
    char cause[256];
    const stow_result error = stw_describe_shortfall(context, &shortfall, cause, sizeof cause);
    return stw_fail(&context->host, error, "no memory for \"%.200s\" (%" PRIu64 " bytes): %s",
                    stw_name_or_unnamed(desc->name), size, cause);
}

void stw_category_settle(stow_context *context, stw_category_charge charge,
                         stow_allocation allocation)
{
    if (!charge.account)
        return;
    stw_shard *shard;
    stw_record *record = stw_record_lock(context, allocation, &shard);
    if (record && !record->charged) {
        STW_ASSERT(stw_record_size(shard, record) == charge.bytes);
        record->charged = true;
    } else {
        stw_account_release(charge.account, charge.bytes);
    }
    if (record)
        stw_shard_unlock(shard);
}
