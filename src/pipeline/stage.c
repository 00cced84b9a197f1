#include "pipeline/stage.h"

static const char default_entry[] = "main";

static stow_result add_constant(const stow_host *host, const stow_constant *given, stw_stage *stage)
{
    stw_constant constant = {.id = given->id, .size = given->size ? given->size : 4};
    switch (constant.size) {
    case 1: memcpy(constant.value, &given->u8, 1); break;
    case 2: memcpy(constant.value, &given->u16, 2); break;
    case 4: memcpy(constant.value, &given->u32, 4); break;
    case 8: memcpy(constant.value, &given->u64, 8); break;
    default:
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "constant %u has size %u, which is not 1, 2, 4 or 8", given->id,
                        given->size);
    }
    uint32_t at = stage->constant_count++;
    for (; at && stage->constants[at - 1].id > constant.id; at--)
        stage->constants[at] = stage->constants[at - 1];
    if (at && stage->constants[at - 1].id == constant.id)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT, "constant %u is given twice", given->id);
    stage->constants[at] = constant;
    return STOW_OK;
}

stow_result stw_stage_resolve(const stow_pipelines *pipelines, const stow_shader_stage *desc,
                              VkShaderStageFlagBits kind, stw_stage *stage)
{
    const size_t entry_length = desc->entry ? strlen(desc->entry) : sizeof default_entry - 1;
    stage->shader = desc->shader;
    stage->kind = kind;
    stage->entry = desc->entry ? desc->entry : default_entry;
    stage->entry_length = (uint32_t)entry_length;
    stage->constant_count = 0;
    stage->flags = desc->flags;
    if (desc->constant_count && !desc->constants)
        return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT,
                        "constant_count is %u and constants is NULL", desc->constant_count);
    stow_result result = stw_pipelines_check_limit(pipelines, entry_length, STOW_MAX_ENTRY_LENGTH,
                                                   "bytes in an entry point's name");
    if (result == STOW_OK)
        result = stw_pipelines_check_limit(pipelines, desc->constant_count, STOW_MAX_CONSTANTS,
                                           "specialization constants");
    if (result == STOW_OK)
        result = stw_flatten_chain(&pipelines->driver.host, desc->next, STW_EXTENDS_STAGE,
                                   &stage->chain);
    for (uint32_t i = 0; result == STOW_OK && i < desc->constant_count; i++)
        result = add_constant(&pipelines->driver.host, &desc->constants[i], stage);
    return result;
}

uint8_t *stw_key_begin(uint8_t *key, const stw_stage *stages, uint32_t stage_count,
                       uint64_t layout_id, uint64_t render_pass_id)
{
    const uint64_t start[] = {2 + (uint64_t)stage_count, layout_id, render_pass_id};
    uint8_t *end = stw_key_put(key, start, sizeof start);
    for (uint32_t i = 0; i < stage_count; i++)
        end = stw_key_put(end, &stages[i].shader.id, sizeof stages[i].shader.id);
    for (const stw_stage *stage = stages; stage < stages + stage_count; stage++) {
        _Static_assert(STOW_MAX_ENTRY_LENGTH <= 0xFF && STOW_MAX_CONSTANTS <= 0xFF, "a byte each");
        const bool extended = stage->flags || stage->chain.size;
        const uint32_t shape = (uint32_t)extended << 31 | (uint32_t)stage->kind << 16 |
                               stage->entry_length << 8 | stage->constant_count;
        end = stw_key_put(end, &shape, sizeof shape);
        end = stw_key_put(end, stage->entry, stage->entry_length);
        for (uint32_t i = 0; i < stage->constant_count; i++)
            end = stw_key_put(end, &stage->constants[i], sizeof stage->constants[i]);
        if (extended) {
            end = stw_key_put(end, &stage->flags, sizeof stage->flags);
            end = stw_key_put(end, &stage->chain.size, sizeof stage->chain.size);
            end = stw_key_put_chain(end, &stage->chain);
        }
    }
    return end;
}

stow_result stw_stage_describe(stow_pipelines *pipelines, const stw_stage *stage,
                               stw_stage_parts *parts, VkPipelineShaderStageCreateInfo *info)
{
    for (uint32_t i = 0; i < stage->constant_count; i++)
        parts->entries[i] = (VkSpecializationMapEntry){
            stage->constants[i].id,
            (uint32_t)(i * sizeof(stw_constant) + offsetof(stw_constant, value)),
            stage->constants[i].size};
    parts->specialization =
        (VkSpecializationInfo){stage->constant_count, parts->entries,
                               stage->constant_count * sizeof(stw_constant), stage->constants};
    *info = (VkPipelineShaderStageCreateInfo){
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .flags = stage->flags,
        .stage = stage->kind,
        .module = stage->shader.handle,
        .pName = stage->entry,
        .pSpecializationInfo = stage->constant_count ? &parts->specialization : NULL};
    memcpy(parts->chain.bytes, stage->chain.bytes, stage->chain.size);
    stw_link_chains(parts->chain.bytes, stage->chain.size,
                    &(stw_chain_head){STW_EXTENDS_STAGE, &info->pNext}, 1);
    return stw_shader_check_entry(pipelines, stage->shader, stage->kind, stage->entry);
}
