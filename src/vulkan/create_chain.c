#include "vulkan/create_chain.h"

#include "base/assert.h"
#include "base/bits.h"
#include "base/host.h"

#include <string.h>

typedef struct struct_kind {
    /* A number, since Vulkan 1.3's first headers lack many of these. */
    uint32_t type;
    const char *name;
    /* stw_extends_bits. */
    uint32_t extends;
    /* A letter for each member after pNext:
     *   w    32 bits; a 64-bit member, which always comes first, is two of them
     *   h    16 bits
     *   n    a 32-bit count
     *   1-9  a pointer to as many elements as the count says, each of so many 32-bit words
     *   p    a pointer to one 32-bit word
     * NULL if the struct is refused, for the reason in `instead`. */
    const char *members;
    const char *instead;
} struct_kind;

/* clang-format off */
#define KIND(type, name, extends, members) {type, #name, extends, members, NULL}
#define REFUSED(type, name, extends, instead) {type, #name, extends, NULL, instead}
#define EXTENDS(what) STW_EXTENDS_##what
#define ANY_PIPELINE (STW_EXTENDS_GRAPHICS | STW_EXTENDS_COMPUTE)

/* A driver may give a destroyed object's handle to another, so a struct with a handle is here only
 * if that object has to outlive what is made from it. Those that the driver writes to are not. */
static const struct_kind kinds[] = {
    KIND(1000072000, VkExternalMemoryBufferCreateInfo, EXTENDS(BUFFER), "w"),
    KIND(1000026001, VkDedicatedAllocationBufferCreateInfoNV, EXTENDS(BUFFER), "w"),
    REFUSED(1000470006, VkBufferUsageFlags2CreateInfo, EXTENDS(BUFFER), "set `usage2`"),

    KIND(1000072001, VkExternalMemoryImageCreateInfo, EXTENDS(IMAGE), "w"),
    KIND(1000026000, VkDedicatedAllocationImageCreateInfoNV, EXTENDS(IMAGE), "w"),
    KIND(1000147000, VkImageFormatListCreateInfo, EXTENDS(IMAGE), "n1"),
    KIND(1000246000, VkImageStencilUsageCreateInfo, EXTENDS(IMAGE), "w"),
    KIND(1000338001, VkImageCompressionControlEXT, EXTENDS(IMAGE), "wn1"),
    KIND(1000464002, VkOpticalFlowImageFormatInfoNV, EXTENDS(IMAGE), "w"),
    KIND(1000575002, VkImageAlignmentControlCreateInfoMESA, EXTENDS(IMAGE), "w"),
    REFUSED(1000060008, VkImageSwapchainCreateInfoKHR, EXTENDS(IMAGE),
            "a swapchain has its own memory"),
    REFUSED(1000158003, VkImageDrmFormatModifierListCreateInfoEXT, EXTENDS(IMAGE),
            "Stowage's images have optimal tiling; see stow_allocate_for_image"),
    REFUSED(1000158004, VkImageDrmFormatModifierExplicitCreateInfoEXT, EXTENDS(IMAGE),
            "Stowage's images have optimal tiling; see stow_allocate_for_image"),

    KIND(1000117002, VkImageViewUsageCreateInfo, EXTENDS(VIEW), "w"),
    KIND(1000067000, VkImageViewASTCDecodeModeEXT, EXTENDS(VIEW), "w"),
    KIND(1000391001, VkImageViewMinLodCreateInfoEXT, EXTENDS(VIEW), "w"),
    KIND(1000418001, VkImageViewSlicedCreateInfoEXT, EXTENDS(VIEW), "ww"),
    KIND(1000440002, VkImageViewSampleWeightCreateInfoQCOM, EXTENDS(VIEW), "wwwww"),

    KIND(1000156001, VkSamplerYcbcrConversionInfo, EXTENDS(VIEW) | EXTENDS(SAMPLER), "ww"),
    KIND(1000130001, VkSamplerReductionModeCreateInfo, EXTENDS(SAMPLER), "w"),
    KIND(1000287000, VkSamplerCustomBorderColorCreateInfoEXT, EXTENDS(SAMPLER), "wwwww"),
    KIND(1000411001, VkSamplerBorderColorComponentMappingCreateInfoEXT, EXTENDS(SAMPLER), "wwwww"),
    KIND(1000518002, VkSamplerBlockMatchWindowCreateInfoQCOM, EXTENDS(SAMPLER), "www"),
    KIND(1000519000, VkSamplerCubicWeightsCreateInfoQCOM, EXTENDS(SAMPLER), "w"),

    KIND(1000225001, VkPipelineShaderStageRequiredSubgroupSizeCreateInfo, EXTENDS(STAGE), "w"),
    KIND(1000068000, VkPipelineRobustnessCreateInfoEXT, EXTENDS(STAGE) | ANY_PIPELINE, "wwww"),
    KIND(1000470005, VkPipelineCreateFlags2CreateInfo, ANY_PIPELINE, "ww"),
    KIND(1000183000, VkPipelineCompilerControlCreateInfoAMD, ANY_PIPELINE, "w"),
    REFUSED(1000192000, VkPipelineCreationFeedbackCreateInfo, ANY_PIPELINE,
            "Stowage asks for that itself; see stow_pipelines_get_stats"),
    REFUSED(1000044002, VkPipelineRenderingCreateInfo, EXTENDS(GRAPHICS),
            "set the formats and `view_mask` in the descriptor"),
    KIND(1000044008, VkAttachmentSampleCountInfoAMD, EXTENDS(GRAPHICS), "n1w"),
    KIND(1000044009, VkMultiviewPerViewAttributesInfoNVX, EXTENDS(GRAPHICS), "ww"),
    KIND(1000099001, VkPipelineDiscardRectangleStateCreateInfoEXT, EXTENDS(GRAPHICS), "wwn4"),
    KIND(1000166001, VkPipelineRepresentativeFragmentTestStateCreateInfoNV, EXTENDS(GRAPHICS), "w"),
    KIND(1000226001, VkPipelineFragmentShadingRateStateCreateInfoKHR, EXTENDS(GRAPHICS), "wwww"),
    KIND(1000232001, VkRenderingAttachmentLocationInfo, EXTENDS(GRAPHICS), "n1"),
    KIND(1000232002, VkRenderingInputAttachmentIndexInfo, EXTENDS(GRAPHICS), "n1pp"),
    KIND(1000326002, VkPipelineFragmentShadingRateEnumStateCreateInfoNV, EXTENDS(GRAPHICS), "wwww"),
    KIND(1000190001, VkPipelineVertexInputDivisorStateCreateInfoEXT, EXTENDS(VERTEX_INPUT), "n2"),
    KIND(1000117003, VkPipelineTessellationDomainOriginStateCreateInfo, EXTENDS(TESSELLATION), "w"),
    KIND(1000087000, VkPipelineViewportWScalingStateCreateInfoNV, EXTENDS(VIEWPORT), "wn2"),
    KIND(1000098000, VkPipelineViewportSwizzleStateCreateInfoNV, EXTENDS(VIEWPORT), "wn4"),
    KIND(1000205000, VkPipelineViewportExclusiveScissorStateCreateInfoNV, EXTENDS(VIEWPORT), "n4"),
    KIND(1000355001, VkPipelineViewportDepthClipControlCreateInfoEXT, EXTENDS(VIEWPORT), "w"),
    KIND(1000018000, VkPipelineRasterizationStateRasterizationOrderAMD, EXTENDS(RASTERIZATION), "w"),
    KIND(1000028002, VkPipelineRasterizationStateStreamCreateInfoEXT, EXTENDS(RASTERIZATION), "ww"),
    KIND(1000101001, VkPipelineRasterizationConservativeStateCreateInfoEXT, EXTENDS(RASTERIZATION), "www"),
    KIND(1000102001, VkPipelineRasterizationDepthClipStateCreateInfoEXT, EXTENDS(RASTERIZATION), "ww"),
    KIND(1000254001, VkPipelineRasterizationProvokingVertexStateCreateInfoEXT, EXTENDS(RASTERIZATION), "w"),
    KIND(1000259001, VkPipelineRasterizationLineStateCreateInfoEXT, EXTENDS(RASTERIZATION), "wwwh"),
    KIND(1000283002, VkDepthBiasRepresentationInfoEXT, EXTENDS(RASTERIZATION), "ww"),
    KIND(1000149000, VkPipelineCoverageToColorStateCreateInfoNV, EXTENDS(MULTISAMPLE), "www"),
    KIND(1000152000, VkPipelineCoverageModulationStateCreateInfoNV, EXTENDS(MULTISAMPLE), "wwwn1"),
    KIND(1000250001, VkPipelineCoverageReductionStateCreateInfoNV, EXTENDS(MULTISAMPLE), "ww"),
    KIND(1000148002, VkPipelineColorBlendAdvancedStateCreateInfoEXT, EXTENDS(BLEND), "www"),
    KIND(1000381001, VkPipelineColorWriteCreateInfoEXT, EXTENDS(BLEND), "n1"),
};
/* clang-format on */

enum {
    /* No valid chain is this long, so a longer one has a loop. */
    MOST_LINKS = 64,
    WORD = sizeof(uint32_t),
    PLACE_ALIGNMENT = sizeof(uint64_t)
};

/* The place in `kinds`, or its count. */
static size_t find_kind(VkStructureType type)
{
    size_t at = 0;
    while (at < STW_COUNT_OF(kinds) && kinds[at].type != (uint32_t)type)
        at++;
    return at;
}

static bool is_pointer(char member)
{
    return member == 'p' || (member >= '1' && member <= '9');
}

static size_t member_size(char member)
{
    if (is_pointer(member))
        return sizeof(void *);
    return member == 'h' ? sizeof(uint16_t) : WORD;
}

/* Where a struct's member lies. At the end of `members`, where the struct ends. */
static size_t member_offset(const char *members, const char *member)
{
    size_t offset = sizeof(VkBaseInStructure);
    for (const char *at = members; at < member; at++)
        offset = (size_t)stw_align_up(offset, member_size(*at)) + member_size(*at);
    return (size_t)stw_align_up(offset, *member ? member_size(*member) : PLACE_ALIGNMENT);
}

/* Appends zeroed space to the chain. NULL if it is full. */
static char *grow(stw_flat_chain *flat, uint64_t size)
{
    size = stw_align_up(size, PLACE_ALIGNMENT);
    if (size > STW_MAX_CHAIN_SIZE - flat->size)
        return NULL;
    char *place = memset((char *)flat->bytes + flat->size, 0, (size_t)size);
    flat->size += (uint32_t)size;
    return place;
}

/* Appends a struct and its arrays; false if they do not fit. In the copy, a pointer that is not
 * NULL holds its distance from the struct, and pNext the distance to the next struct. */
static bool append(stw_flat_chain *flat, const struct_kind *kind, const char *original)
{
    const char *members = kind->members;
    char *copy = grow(flat, member_offset(members, strchr(members, 0)));
    if (!copy)
        return false;
    memcpy(copy, original, sizeof(VkStructureType));
    uint32_t count = 0;
    for (const char *member = members; *member; member++) {
        const size_t offset = member_offset(members, member);
        if (*member == 'n')
            memcpy(&count, original + offset, sizeof count);
        if (!is_pointer(*member)) {
            memcpy(copy + offset, original + offset, member_size(*member));
            continue;
        }
        const void *elements;
        memcpy(&elements, original + offset, sizeof elements);
        const uint64_t words = *member == 'p' ? 1 : (uint64_t)count * (uint64_t)(*member - '0');
        if (!elements || !words)
            continue;
        char *array = grow(flat, words * WORD);
        if (!array)
            return false;
        memcpy(array, elements, (size_t)words * WORD);
        const uintptr_t distance = (uintptr_t)(array - copy);
        memcpy(copy + offset, &distance, sizeof distance);
    }
    const uintptr_t length = (uintptr_t)((char *)flat->bytes + flat->size - copy);
    memcpy(copy + offsetof(VkBaseInStructure, pNext), &length, sizeof length);
    return true;
}

static const char *owner_name(stw_extends_bits extends)
{
    switch (extends) {
    case STW_EXTENDS_BUFFER: return "a buffer";
    case STW_EXTENDS_IMAGE: return "an image";
    case STW_EXTENDS_VIEW: return "a view";
    case STW_EXTENDS_SAMPLER: return "a sampler";
    case STW_EXTENDS_STAGE: return "a shader stage";
    case STW_EXTENDS_COMPUTE: return "a compute pipeline";
    default: return "a graphics pipeline";
    }
}

/* Puts each struct of a chain into `found`, at its kind's place. */
static stow_result sort_out(const stow_host *host, const void *link, stw_extends_bits extends,
                            const void *found[STW_COUNT_OF(kinds)], bool *incomplete)
{
    const stow_result invalid = STOW_ERROR_INVALID_ARGUMENT;
    const char *owner = owner_name(extends);
    VkBaseInStructure header;
    for (uint32_t links = 0; link; link = header.pNext) {
        if (++links > MOST_LINKS)
            return stw_fail(host, invalid, "%s's `next` has a loop", owner);
        memcpy(&header, link, sizeof header);
        if (!header.sType)
            return stw_fail(host, invalid, "%s's `next` has a struct whose sType is not set",
                            owner);
        const size_t at = find_kind(header.sType);
        if (at == STW_COUNT_OF(kinds)) {
            if (!(extends & (STW_EXTENDS_BUFFER | STW_EXTENDS_IMAGE)))
                return stw_fail(host, STOW_ERROR_UNSUPPORTED,
                                "%s's `next` has a struct of sType %d, which Stowage cannot "
                                "compare; create that object with Vulkan's own call",
                                owner, (int)header.sType);
            *incomplete = true;
            continue;
        }
        const struct_kind *kind = &kinds[at];
        if (!(kind->extends & extends))
            return stw_fail(host, invalid, "%s does not belong in %s's `next`", kind->name, owner);
        if (!kind->members)
            return stw_fail(host, invalid, "%s's `next` cannot have %s: %s", owner, kind->name,
                            kind->instead);
        if (found[at])
            return stw_fail(host, invalid, "%s's `next` has %s twice", owner, kind->name);
        found[at] = link;
    }
    return STOW_OK;
}

stow_result stw_flatten_structs(const stow_host *host, const void *next, stw_extends_bits extends,
                                stw_flat_chain *flat)
{
    const void *found[STW_COUNT_OF(kinds)] = {0};
    const stow_result result = sort_out(host, next, extends, found, &flat->incomplete);
    for (size_t at = 0; result == STOW_OK && at < STW_COUNT_OF(kinds); at++)
        if (found[at] && !append(flat, &kinds[at], found[at]))
            return stw_fail(host, STOW_ERROR_OVER_LIMIT,
                            "with %s, %s's `next` is over the limit of %u bytes", kinds[at].name,
                            owner_name(extends), STW_MAX_CHAIN_SIZE);
    return result;
}

/* Turns a struct's distances into pointers. */
static void link_struct(char *copy, const char *members, const void *next)
{
    memcpy(copy + offsetof(VkBaseInStructure, pNext), &next, sizeof next);
    for (const char *member = members; *member; member++) {
        if (!is_pointer(*member))
            continue;
        char *place = copy + member_offset(members, member);
        uintptr_t distance;
        memcpy(&distance, place, sizeof distance);
        const void *elements = distance ? copy + distance : NULL;
        memcpy(place, &elements, sizeof elements);
    }
}

void stw_link_chains(void *bytes, size_t size, const stw_chain_head *heads, size_t head_count)
{
    for (size_t at = 0; at < size;) {
        char *copy = (char *)bytes + at;
        VkBaseInStructure header;
        memcpy(&header, copy, sizeof header);
        at += (uintptr_t)header.pNext;
        const struct_kind *kind = &kinds[find_kind(header.sType)];
        const stw_chain_head *head = heads;
        while (head < heads + head_count - 1 && !(kind->extends & head->extends))
            head++;
        STW_ASSERT(kind->extends & head->extends);
        link_struct(copy, kind->members, *head->next);
        *head->next = copy;
    }
}
