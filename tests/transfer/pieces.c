#include "transfer/pieces.h"

enum {
    TARGETS = 4,
    /* Not whole words, so that a shader cannot reach the end of a buffer of its own. */
    SIZE = 70003,
    LONGEST = 40000,
    ROUNDS = 3,
    PIECES = 150,
    READBACKS = 40,
    SIDE = 96
};

uint32_t draw_below(uint64_t *seed, size_t bound)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((*seed >> 33) % bound);
}

/* Mostly of a few bytes. Some continue the piece before, and some end the buffer. */
static stow_buffer_piece some_piece(uint64_t *seed, const uint8_t *data, VkDeviceSize last_end)
{
    const size_t longest[] = {3, 9, 9, 70, 70, 300, draw_below(seed, 30) ? 70 : LONGEST, 2500};
    size_t size = 1 + draw_below(seed, longest[draw_below(seed, STW_COUNT_OF(longest))]);
    VkDeviceSize offset = draw_below(seed, SIZE - size + 1);
    if (!draw_below(seed, 4))
        size = (size + 15) / 16 * 16;
    if (!draw_below(seed, 3))
        offset = last_end;
    if (offset + size > SIZE || !draw_below(seed, 50))
        offset = SIZE - size;
    return (stow_buffer_piece){offset, data + draw_below(seed, SIZE - size), size};
}

static void write_pieces(uint64_t *seed, stow_buffer_region region, const uint8_t *data,
                         uint8_t *expected)
{
    stow_buffer_piece pieces[PIECES];
    VkDeviceSize end = 0;
    for (size_t at = 0; at < PIECES; at++) {
        pieces[at] = some_piece(seed, data, end);
        end = pieces[at].offset + pieces[at].size;
        memcpy(expected + pieces[at].offset, pieces[at].data, pieces[at].size);
    }
    const uint32_t together = draw_below(seed, PIECES);
    assert_ok(stow_upload_pieces(context, &region, pieces, together, 0, NULL));
    for (size_t at = together; at < PIECES; at++) {
        region.offset = pieces[at].offset;
        region.size = pieces[at].size;
        assert_ok(stow_upload_buffer(context, &region, UPLOAD(pieces[at].data), NULL));
    }
}

void run_pieces(uint64_t seed)
{
    const uint8_t *data = noise(SIZE, seed);
    stow_buffer vertices;
    assert_ok(stow_buffer_create(
        context, &(stow_buffer_desc){.size = SIZE, .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT},
        &vertices));
    stow_defer_desc remains;
    const stow_buffer_region targets[TARGETS] = {
        {.buffer = keep_buffer(vertices)},
        {.buffer = keep_buffer(make_slice(SIZE))},
        {.buffer = keep_buffer(make_slice(SIZE))},
        {.handle = create_foreign_buffer(SIZE, &remains), .size = SIZE}};
    uint8_t *expected[TARGETS];
    for (size_t at = 0; at < TARGETS; at++) {
        expected[at] = noise(SIZE, seed + 1 + at);
        assert_ok(stow_upload_buffer(context, &targets[at], UPLOAD(expected[at], SIZE), NULL));
        /* Once its handle is out, mapped memory is no longer written directly. */
        if (targets[at].buffer.id)
            assert_ok(stow_buffer_get_info(context, targets[at].buffer, &(stow_buffer_info){0}));
    }

    for (int round = 0; round < ROUNDS; round++) {
        for (size_t at = 0; at < (size_t)2 * TARGETS; at++)
            write_pieces(&seed, targets[at % TARGETS], data, expected[at % TARGETS]);
        stow_readback readbacks[READBACKS];
        stow_buffer_piece read[READBACKS];
        for (size_t at = 0; at < READBACKS; at++) {
            stow_buffer_region region = targets[at % TARGETS];
            read[at] = some_piece(&seed, data, 0);
            region.offset = read[at].offset;
            region.size = read[at].size;
            assert_ok(stow_readback_buffer(context, &region, &readbacks[at]));
        }
        for (size_t at = 0; at < READBACKS; at++)
            await_read_back(readbacks[at], expected[at % TARGETS] + read[at].offset, read[at].size);
        for (size_t at = 0; at < TARGETS; at++)
            assert_range_holds(&targets[at], expected[at], SIZE);
    }
    assert_ok(stow_defer(context, &remains));
}

void run_patches(uint64_t seed, VkFormat format, uint32_t texel_size, VkImageUsageFlags usage)
{
    /* With an odd seed, the patches go to the second mip of an image with two layers. */
    const uint32_t mip = seed % 2;
    const uint32_t layer_count = usage & VK_IMAGE_USAGE_STORAGE_BIT ? 1 + mip : 2;
    const size_t size = (size_t)SIDE * SIDE * layer_count * texel_size;
    const uint8_t *data = noise(2 * size, seed);
    uint8_t *expected = noise(size, seed + 1);
    stow_image image;
    assert_ok(
        stow_image_create(context,
                          &(stow_image_desc){.format = format,
                                             .width = (uint32_t)SIDE << mip,
                                             .height = (uint32_t)SIDE << mip,
                                             .mip_count = 1 + mip,
                                             .layer_count = layer_count,
                                             .usage = usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                                                      VK_IMAGE_USAGE_TRANSFER_DST_BIT},
                          &image));
    assert_ok(stow_upload_image(context, IMAGE(keep_image(image), .first_mip = mip),
                                UPLOAD(expected, size), NULL));
    for (int round = 0; round < ROUNDS; round++) {
        /* One round has patches that are too large for the kernel. */
        const uint32_t largest = round == 1 ? SIDE - 1 : 64;
        for (size_t at = 0; at < PIECES; at++) {
            const uint32_t longest = draw_below(&seed, 20) ? 9 : largest;
            const VkExtent3D extent = {1 + draw_below(&seed, longest),
                                       1 + draw_below(&seed, longest), 1};
            const uint32_t x = draw_below(&seed, SIDE - extent.width + 1);
            const uint32_t y = draw_below(&seed, SIDE - extent.height + 1);
            /* Only in that round do patches change layer at random, or span several. */
            const uint32_t layer =
                round == 1 ? draw_below(&seed, layer_count) : (uint32_t)at / 50 % layer_count;
            const uint32_t layers = round == 1 ? 1 + draw_below(&seed, layer_count - layer) : 1;
            const size_t row = (size_t)extent.width * texel_size;
            const uint8_t *texels = data + draw_below(&seed, size);
            for (size_t nth = 0; nth < (size_t)extent.height * layers; nth++) {
                const size_t line = (layer + nth / extent.height) * SIDE + y + nth % extent.height;
                memcpy(expected + (line * SIDE + x) * texel_size, texels + nth * row, row);
            }
            assert_ok(stow_upload_image(
                context,
                IMAGE(image, .first_mip = mip, .first_layer = layer, .layer_count = layers,
                      .offset = {(int32_t)x, (int32_t)y, 0}, .extent = extent),
                UPLOAD(texels, row * extent.height * layers), NULL));
        }
        assert_image_holds(IMAGE(image, .first_mip = mip), expected, size);
    }
}
