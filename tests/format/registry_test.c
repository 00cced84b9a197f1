/* Compares every format with Vulkan's registry, vk.xml. */
#include "support/test.h"
#include "vulkan/names.h"

#include <stdio.h>
#include <stowage/format.h>
#include <string.h>

/* One tag of the registry. Components and planes follow their format. */
typedef struct tag {
    const char *name;
    VkFormat format;
    uint32_t size, width, height;
    const char *compression;
    const char *chroma;
    char component;
    const char *numeric;
    uint32_t plane, x_divisor, y_divisor;
    VkFormat plane_format;
} tag;

#define FORMAT(id, bytes, w, h, d, scheme, sampling)                                               \
    {.name = #id,                                                                                  \
     .format = (id),                                                                               \
     .size = (bytes),                                                                              \
     .width = (w),                                                                                 \
     .height = (h),                                                                                \
     .compression = (scheme),                                                                      \
     .chroma = (sampling)},
#define COMPONENT(letter, kind) {.component = (letter), .numeric = (kind)},
#define PLANE(index, x, y, id)                                                                     \
    {.plane = (index), .x_divisor = (x), .y_divisor = (y), .plane_format = (id)},

static const tag tags[] = {
#include "registry.inc"
    {.name = ""}};

static const tag *find_named(const char *name)
{
    for (const tag *at = tags; at < tags + STW_COUNT_OF(tags); at++)
        if (at->name && !strcmp(at->name, name))
            return at;
    return NULL;
}

static uint32_t registry_size(VkFormat format)
{
    const tag *at = tags;
    while (at->format != format)
        at++;
    return at->size;
}

static void check_format(const tag *format)
{
    stow_format_info info;
    assert_true(stow_format_get_info(format->format, &info));
    assert_string_equal(stw_format_name(format->format), format->name);
    assert_int_equal(info.block_size, format->size);
    assert_int_equal(info.block_width, format->width);
    assert_int_equal(info.block_height, format->height);
    assert_int_equal(info.compressed, format->compression[0] != 0);
    assert_int_equal(info.ycbcr, format->chroma[0] != 0);

    const char *numeric = format[1].numeric;
    assert_int_equal(info.srgb, strstr(format->name, "_SRGB") != NULL);
    assert_int_equal(info.numeric == STOW_FORMAT_NUMERIC_UINT, !strcmp(numeric, "UINT"));
    assert_int_equal(info.numeric == STOW_FORMAT_NUMERIC_SINT, !strcmp(numeric, "SINT"));

    VkImageAspectFlags aspects = 0;
    uint32_t planes = 0;
    stow_format_block block;
    for (const tag *part = format + 1; !part->name; part++) {
        if (part->component) {
            aspects |= part->component == 'D'   ? VK_IMAGE_ASPECT_DEPTH_BIT
                       : part->component == 'S' ? VK_IMAGE_ASPECT_STENCIL_BIT
                                                : VK_IMAGE_ASPECT_COLOR_BIT;
            continue;
        }
        planes++;
        assert_true(stow_format_get_copy_block(
            format->format, (VkImageAspectFlagBits)(VK_IMAGE_ASPECT_PLANE_0_BIT << part->plane),
            &block));
        const stow_format_block expected = {1, 1, registry_size(part->plane_format),
                                            part->x_divisor, part->y_divisor};
        assert_memory_equal(&block, &expected, sizeof block);
    }
    assert_int_equal(info.aspects, aspects);
    assert_int_equal(info.plane_count, planes ? planes : 1);

    const bool plain = aspects == VK_IMAGE_ASPECT_COLOR_BIT && !planes;
    assert_int_equal(stow_format_get_copy_block(format->format, VK_IMAGE_ASPECT_COLOR_BIT, &block),
                     plain);
    const stow_format_block whole = {format->width, format->height, format->size, 1, 1};
    if (plain)
        assert_memory_equal(&block, &whole, sizeof block);
}

static void facts_match(void **state)
{
    (void)state;
    uint32_t count = 0;
    for (const tag *at = tags; at < tags + STW_COUNT_OF(tags); at++) {
        if (at->format) {
            check_format(at);
            count++;
        }
    }
    /* Vulkan 1.3 and PVRTC. */
    assert_true(count >= 246);
}

/* The format named like this one, with `to` in place of UNORM or SRGB. */
static VkFormat renamed(const tag *format, const char *to)
{
    const char *word = strstr(format->name, "_UNORM");
    word = word ? word : strstr(format->name, "_SRGB");
    if (!word)
        return VK_FORMAT_UNDEFINED;
    const char *rest = strchr(word + 1, '_');
    char name[128];
    snprintf(name, sizeof name, "%.*s_%s%s", (int)(word - format->name), format->name, to,
             rest ? rest : "");
    const tag *found = find_named(name);
    return found ? found->format : VK_FORMAT_UNDEFINED;
}

static void pairs_match_by_name(void **state)
{
    (void)state;
    for (const tag *at = tags; at < tags + STW_COUNT_OF(tags); at++) {
        if (!at->format)
            continue;
        const VkFormat srgb = renamed(at, "SRGB");
        assert_int_equal(stow_format_to_srgb(at->format), srgb);
        assert_int_equal(stow_format_to_unorm(at->format),
                         srgb ? renamed(at, "UNORM") : VK_FORMAT_UNDEFINED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(facts_match),
        cmocka_unit_test(pairs_match_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
