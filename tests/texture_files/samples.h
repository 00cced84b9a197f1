/* Builds small files of each kind in memory. */
#ifndef TESTS_TEXTURE_FILES_SAMPLES_H
#define TESTS_TEXTURE_FILES_SAMPLES_H

#include <stowage/texture_file.h>

typedef struct sample {
    uint8_t bytes[16384];
    size_t size;
} sample;

void put(sample *file, const void *bytes, size_t size);
/* Appends `size` bytes of `value`, little-endian or big-endian. */
void put_le(sample *file, uint64_t value, size_t size);
void put_be(sample *file, uint64_t value, size_t size);
/* Appends `size` bytes of `value`. */
void put_repeated(sample *file, uint8_t value, size_t size);
/* Overwrites four bytes, little-endian. */
void patch32(sample *file, size_t offset, uint32_t value);
/* A stbi_write_func whose context is a sample. */
void put_from_stb(void *file, void *bytes, int size);

#define PUT_BYTES(file, ...)                                                                       \
    put(file, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* Starts a PNG file. More chunks may follow. */
void png_begin(sample *file, uint32_t width, uint32_t height, uint8_t bits, uint8_t color_type);
void png_chunk(sample *file, const char *type, const void *data, size_t size);
/* Each of the rows starts with its filter byte. */
void png_end(sample *file, const void *rows, size_t size);

/* A JPEG of flat 8 × 8 blocks, which decodes exactly. */
typedef struct jpeg_desc {
    uint32_t columns;
    uint32_t rows;
    uint32_t components;
    /* For each block, each component's value. */
    const uint8_t *values;
    bool progressive;
    bool adobe_segment;
    /* Zero for no Exif segment. */
    uint32_t orientation;
    bool little_endian_exif;
} jpeg_desc;

void jpeg_make(sample *file, const jpeg_desc *desc);
/* Appends an Exif block's TIFF structure. */
void put_exif(sample *file, uint32_t orientation, bool little_endian);

/* Starts a TGA file with no palette. */
void tga_begin(sample *file, uint8_t type, uint32_t width, uint32_t height, uint8_t bits,
               uint8_t descriptor);

/* Offsets in a DDS file. */
enum {
    DDS_FLAGS = 8,
    DDS_HEIGHT = 12,
    DDS_WIDTH = 16,
    DDS_DEPTH = 24,
    DDS_MIPS = 28,
    DDS_FORMAT_FLAGS = 80,
    DDS_BITS = 88,
    DDS_MASKS = 92,
    DDS_CAPS2 = 112,
    DDS_DIMENSION = 132,
    DDS_MISC = 136,
    DDS_ARRAY_SIZE = 140,
    DDS_ALPHA_MODE = 144
};

/* Each starts a file of one 2D image. `fourcc` points to four bytes. */
void dds_begin(sample *file, uint32_t width, uint32_t height, uint32_t mips, const char *fourcc);
void dds_begin_dx10(sample *file, uint32_t width, uint32_t height, uint32_t mips, uint32_t dxgi);

enum {
    KTX2_BASIS_LZ = 1,
    KTX2_ZSTD,
    KTX2_ZLIB,
    KTX2_UASTC_HDR_6X6
};

enum {
    KTX2_MODEL_ETC1S = 163,
    KTX2_MODEL_UASTC = 166,
    KTX2_MODEL_UASTC_HDR_4X4,
    KTX2_MODEL_UASTC_HDR_6X6
};

typedef struct ktx2_desc {
    VkFormat format;
    uint32_t width, height, depth, layers, faces, levels;
    const char *swizzle;
    bool premultiplied;
    /* Of each level. Byte `i` of level `l` is `16 * l + i`. */
    uint32_t sizes[4];
    /* Zstandard and zlib are applied. Under another scheme the bytes stay as they are. */
    uint32_t scheme;
    /* Leaves the content's size out of Zstandard's frames, as a streaming writer does. */
    bool unsized_frames;
    /* Each stream holds so many more bytes than its level declares. */
    int surplus;
    /* For the descriptor of Basis Universal. */
    uint8_t model;
    bool srgb, alpha;
} ktx2_desc;

void ktx2_make(sample *file, const ktx2_desc *desc);

#endif
