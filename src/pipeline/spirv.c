#include "pipeline/spirv.h"

#include "base/bits.h"

#include <string.h>

enum {
    MAGIC = 0x07230203,
    SWAPPED_MAGIC = 0x03022307,
    HEADER_WORDS = 5,
    OP_ENTRY_POINT = 15,
    OP_FUNCTION = 54,
    OP_FUNCTION_END = 56,
    OP_FUNCTION_CALL = 57,
    MODEL_TASK = 5364,
    MODEL_MESH = 5365,
    /* Operands, counted in words from the instruction's first. */
    ENTRY_MODEL_AT = 1,
    ENTRY_FUNCTION_AT = 2,
    ENTRY_NAME_AT = 3,
    FUNCTION_ID_AT = 2,
    CALLEE_AT = 3
};

static uint32_t word_at(const void *code, size_t index)
{
    uint32_t word;
    memcpy(&word, (const char *)code + 4 * index, sizeof word);
    return word;
}

static const char *instruction_fault(const void *code, size_t words)
{
    bool in_function = false;
    /* A cut between two functions shows as a use of one that is not defined. Comparing the highest
     * ids finds that without memory, since compilers write functions in the order of their ids. */
    uint64_t highest_used = 0;
    uint64_t highest_defined = 0;
    for (size_t at = HEADER_WORDS, length; at < words; at += length) {
        const uint32_t opcode = word_at(code, at) & 0xFFFF;
        length = word_at(code, at) >> 16;
        if (!length || length > words - at)
            return "has an instruction with a bad length; it is truncated or damaged";
        if (opcode == OP_ENTRY_POINT && length > ENTRY_FUNCTION_AT)
            highest_used = stw_max(highest_used, word_at(code, at + ENTRY_FUNCTION_AT));
        else if (opcode == OP_FUNCTION_CALL && length > CALLEE_AT)
            highest_used = stw_max(highest_used, word_at(code, at + CALLEE_AT));
        else if (opcode == OP_FUNCTION && length > FUNCTION_ID_AT)
            highest_defined = stw_max(highest_defined, word_at(code, at + FUNCTION_ID_AT));
        if (opcode == OP_FUNCTION || opcode == OP_FUNCTION_END)
            in_function = opcode == OP_FUNCTION;
    }
    if (in_function || !highest_defined || highest_used > highest_defined)
        return "is truncated: it ends before its functions do";
    return NULL;
}

const char *stw_spirv_fault(const void *code, size_t size)
{
    if (size >= 4 && word_at(code, 0) == SWAPPED_MAGIC)
        return "has its magic number in the wrong byte order";
    if (size >= 4 && word_at(code, 0) != MAGIC)
        return "is not SPIR-V: it has the wrong magic number";
    if (size % 4)
        return "has a length that is not a multiple of 4";
    if (size / 4 < HEADER_WORDS)
        return "has a length below that of a SPIR-V header";
    return instruction_fault(code, size / 4);
}

static uint32_t execution_model(VkShaderStageFlagBits stage)
{
    switch (stage) {
    case VK_SHADER_STAGE_TASK_BIT_EXT: return MODEL_TASK;
    case VK_SHADER_STAGE_MESH_BIT_EXT: return MODEL_MESH;
    /* Execution models and stage bits run in the same order from vertex to compute. */
    default: return stw_lowest_bit(stage);
    }
}

bool stw_spirv_has_entry(const void *code, size_t size, VkShaderStageFlagBits stage,
                         const char *name)
{
    const uint32_t model = execution_model(stage);
    const size_t name_size = strlen(name) + 1;
    for (size_t at = HEADER_WORDS, length; at < size / 4; at += length) {
        length = word_at(code, at) >> 16;
        if ((word_at(code, at) & 0xFFFF) == OP_ENTRY_POINT &&
            length >= ENTRY_NAME_AT + (name_size + 3) / 4 &&
            word_at(code, at + ENTRY_MODEL_AT) == model &&
            memcmp((const char *)code + 4 * (at + ENTRY_NAME_AT), name, name_size) == 0)
            return true;
    }
    return false;
}
