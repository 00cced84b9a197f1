#include "samples.h"

#include "support/test.h"

#include <string.h>
#include <zlib.h>
#include <zstd.h>

/* stb_image_write exports this without declaring it. */
unsigned char *stbi_zlib_compress(unsigned char *data, int size, int *packed_size, int quality);

void put(sample *file, const void *bytes, size_t size)
{
    assert_true(size <= sizeof file->bytes - file->size);
    memcpy(file->bytes + file->size, bytes, size);
    file->size += size;
}

void put_le(sample *file, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        PUT_BYTES(file, (uint8_t)(value >> 8 * i));
}

void put_be(sample *file, uint64_t value, size_t size)
{
    while (size--)
        PUT_BYTES(file, (uint8_t)(value >> 8 * size));
}

void put_repeated(sample *file, uint8_t value, size_t size)
{
    while (size--)
        PUT_BYTES(file, value);
}

void patch32(sample *file, size_t offset, uint32_t value)
{
    for (size_t i = 0; i < 4; i++)
        file->bytes[offset + i] = (uint8_t)(value >> 8 * i);
}

void put_from_stb(void *file, void *bytes, int size)
{
    put(file, bytes, (size_t)size);
}

/* Checksums are left zero, so that tests and fuzzers can change any byte. */
void png_chunk(sample *file, const char *type, const void *data, size_t size)
{
    put_be(file, size, 4);
    put(file, type, 4);
    put(file, data, size);
    put_be(file, 0, 4);
}

void png_begin(sample *file, uint32_t width, uint32_t height, uint8_t bits, uint8_t color_type)
{
    file->size = 0;
    put(file, "\x89PNG\r\n\x1A\n\0\0\0\rIHDR", 16);
    put_be(file, width, 4);
    put_be(file, height, 4);
    PUT_BYTES(file, bits, color_type, 0, 0, 0, 0, 0, 0, 0);
}

void png_end(sample *file, const void *rows, size_t size)
{
    int packed_size;
    unsigned char *packed = stbi_zlib_compress((unsigned char *)rows, (int)size, &packed_size, 5);
    png_chunk(file, "IDAT", packed, (size_t)packed_size);
    free(packed);
    png_chunk(file, "IEND", "", 0);
}

void put_exif(sample *file, uint32_t orientation, bool little_endian)
{
    void (*const number)(sample *, uint64_t, size_t) = little_endian ? put_le : put_be;
    put(file, little_endian ? "II" : "MM", 2);
    number(file, 42, 2);
    number(file, 8, 4);
    number(file, 2, 2);
    const uint32_t entries[2][2] = {{0x100, 7}, {0x112, orientation}};
    for (int i = 0; i < 2; i++) {
        number(file, entries[i][0], 2);
        number(file, 3, 2);
        number(file, 1, 4);
        number(file, entries[i][1], 2);
        number(file, 0, 2);
    }
    number(file, 0, 4);
}

typedef struct bit_writer {
    sample *file;
    uint32_t pending;
    uint32_t count;
} bit_writer;

static void put_bits(bit_writer *writer, uint32_t value, uint32_t count)
{
    while (count--) {
        writer->pending = writer->pending << 1 | (value >> count & 1);
        if (++writer->count % 8)
            continue;
        PUT_BYTES(writer->file, (uint8_t)writer->pending);
        if ((uint8_t)writer->pending == 0xFF)
            PUT_BYTES(writer->file, 0);
    }
}

static void jpeg_scan(sample *file, const jpeg_desc *desc)
{
    PUT_BYTES(file, 0xFF, 0xDA, 0, (uint8_t)(6 + 2 * desc->components), (uint8_t)desc->components);
    for (uint32_t c = 0; c < desc->components; c++)
        PUT_BYTES(file, (uint8_t)(c + 1), 0);
    PUT_BYTES(file, 0, desc->progressive ? 0 : 63, 0);

    bit_writer writer = {.file = file};
    for (uint32_t i = 0; i < desc->columns * desc->rows * desc->components; i++) {
        const int before = i < desc->components ? 128 : desc->values[i - desc->components];
        const int step = desc->values[i] - before;
        uint32_t bits = 0;
        while (abs(step) >> bits)
            bits++;
        put_bits(&writer, bits, 4);
        put_bits(&writer, (uint32_t)(step < 0 ? step - 1 : step), bits);
        /* End of block. */
        put_bits(&writer, 0, desc->progressive ? 0 : 1);
    }
    put_bits(&writer, 0xFF, (8 - writer.count % 8) % 8);
}

void jpeg_make(sample *file, const jpeg_desc *desc)
{
    file->size = 0;
    PUT_BYTES(file, 0xFF, 0xD8);
    if (desc->orientation) {
        PUT_BYTES(file, 0xFF, 0xE1, 0, 48, 'E', 'x', 'i', 'f', 0, 0);
        put_exif(file, desc->orientation, desc->little_endian_exif);
        /* The end of a thumbnail, which is not the end of the file. */
        PUT_BYTES(file, 0xFF, 0xD9);
    }
    if (desc->adobe_segment)
        PUT_BYTES(file, 0xFF, 0xEE, 0, 14, 'A', 'd', 'o', 'b', 'e', 0, 100, 0, 0, 0, 0, 0);
    /* With a quantiser of 8, a block's first coefficient is its value less 128. */
    PUT_BYTES(file, 0xFF, 0xDB, 0, 67, 0);
    put_repeated(file, 8, 64);
    PUT_BYTES(file, 0xFF, desc->progressive ? 0xC2 : 0xC0, 0, (uint8_t)(8 + 3 * desc->components),
              8);
    put_be(file, 8ULL * desc->rows, 2);
    put_be(file, 8ULL * desc->columns, 2);
    put_be(file, desc->components, 1);
    for (uint32_t c = 0; c < desc->components; c++)
        PUT_BYTES(file, (uint8_t)(c + 1), 0x11, 0);
    /* Nine 4-bit codes for the length of a step, and a 1-bit code for the end of a block. */
    PUT_BYTES(file, 0xFF, 0xC4, 0, 46, 0x00, 0, 0, 0, 9);
    put_repeated(file, 0, 12);
    PUT_BYTES(file, 0, 1, 2, 3, 4, 5, 6, 7, 8, 0x10, 1);
    put_repeated(file, 0, 16);
    jpeg_scan(file, desc);
    PUT_BYTES(file, 0xFF, 0xD9);
}

void tga_begin(sample *file, uint8_t type, uint32_t width, uint32_t height, uint8_t bits,
               uint8_t descriptor)
{
    file->size = 0;
    PUT_BYTES(file, 0, 0, type, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    put_le(file, width, 2);
    put_le(file, height, 2);
    PUT_BYTES(file, bits, descriptor);
}

void dds_begin(sample *file, uint32_t width, uint32_t height, uint32_t mips, const char *fourcc)
{
    file->size = 0;
    put(file, "DDS ", 4);
    put_repeated(file, 0, 124);
    patch32(file, 4, 124);
    patch32(file, DDS_FLAGS, 0x21007);
    patch32(file, DDS_HEIGHT, height);
    patch32(file, DDS_WIDTH, width);
    patch32(file, DDS_MIPS, mips);
    patch32(file, 76, 32);
    patch32(file, DDS_FORMAT_FLAGS, 4);
    memcpy(file->bytes + 84, fourcc, 4);
}

void dds_begin_dx10(sample *file, uint32_t width, uint32_t height, uint32_t mips, uint32_t dxgi)
{
    dds_begin(file, width, height, mips, "DX10");
    const uint32_t fields[] = {dxgi, 3, 0, 1, 0};
    for (size_t i = 0; i < STW_COUNT_OF(fields); i++)
        put_le(file, fields[i], 4);
}

static void ktx2_metadata(sample *file, const char *key, const char *value)
{
    put_le(file, strlen(key) + strlen(value) + 2, 4);
    put(file, key, strlen(key) + 1);
    put(file, value, strlen(value) + 1);
    put_repeated(file, 0, (4 - file->size % 4) % 4);
}

static void ktx2_descriptor(sample *file, const ktx2_desc *desc)
{
    const uint8_t samples = desc->model == KTX2_MODEL_ETC1S && desc->alpha ? 2 : 1;
    const uint8_t size = (uint8_t)(28 + 16 * samples);
    patch32(file, 48, (uint32_t)file->size);
    patch32(file, 52, size);
    PUT_BYTES(file, size, 0, 0, 0, 0, 0, 0, 0, 2, 0, (uint8_t)(size - 4), 0,
              desc->model ? desc->model : 1, 1, desc->srgb ? 2 : 1, desc->premultiplied);
    put_repeated(file, 0, 12);
    PUT_BYTES(file, 0, 0, 0, desc->model == KTX2_MODEL_UASTC && desc->alpha ? 3 : 0);
    put_repeated(file, 0, 12);
    if (samples == 2) {
        PUT_BYTES(file, 0, 0, 0, 15);
        put_repeated(file, 0, 12);
    }
}

static void ktx2_level(sample *file, const ktx2_desc *desc, size_t level)
{
    const size_t size = (size_t)((int64_t)desc->sizes[level] + desc->surplus);
    uint8_t *bytes = malloc(size);
    assert_non_null(bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(16 * level + i);
    uLongf space = (uLongf)(sizeof file->bytes - file->size);
    if (desc->scheme == KTX2_ZSTD) {
        ZSTD_CCtx *encoder = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(encoder, ZSTD_c_contentSizeFlag, !desc->unsized_frames);
        const size_t packed = ZSTD_compress2(encoder, file->bytes + file->size, space, bytes, size);
        ZSTD_freeCCtx(encoder);
        assert_false(ZSTD_isError(packed));
        file->size += packed;
    } else if (desc->scheme == KTX2_ZLIB) {
        assert_int_equal(compress(file->bytes + file->size, &space, bytes, (uLong)size), Z_OK);
        file->size += space;
    } else {
        put(file, bytes, size);
    }
    free(bytes);
}

void ktx2_make(sample *file, const ktx2_desc *desc)
{
    file->size = 0;
    put(file, "\xABKTX 20\xBB\r\n\x1A\n", 12);
    const uint32_t fields[] = {(uint32_t)desc->format,
                               1,
                               desc->width,
                               desc->height,
                               desc->depth,
                               desc->layers,
                               desc->faces ? desc->faces : 1,
                               desc->levels};
    for (size_t i = 0; i < STW_COUNT_OF(fields); i++)
        put_le(file, fields[i], 4);
    const size_t levels = desc->levels ? desc->levels : 1;
    put_repeated(file, 0, 36 + 24 * levels);
    patch32(file, 44, desc->scheme);
    ktx2_descriptor(file, desc);

    const size_t metadata = file->size;
    ktx2_metadata(file, "KTXorientation", "rd");
    if (desc->swizzle)
        ktx2_metadata(file, "KTXswizzle", desc->swizzle);
    patch32(file, 56, (uint32_t)metadata);
    patch32(file, 60, (uint32_t)(file->size - metadata));

    for (size_t level = levels; level--;) {
        put_repeated(file, 0, (48 - file->size % 48) % 48);
        const size_t start = file->size;
        ktx2_level(file, desc, level);
        patch32(file, 80 + 24 * level, (uint32_t)start);
        patch32(file, 88 + 24 * level, (uint32_t)(file->size - start));
        patch32(file, 96 + 24 * level, desc->sizes[level]);
    }
}
