/* The Zstandard and zlib streams in which a KTX2 file may keep each mip. */
#ifndef STW_TEXTURE_FILES_INFLATE_H
#define STW_TEXTURE_FILES_INFLATE_H

#include "load.h"

typedef enum stw_compression {
    STW_COMPRESSION_ZSTD,
    STW_COMPRESSION_ZLIB
} stw_compression;

typedef struct stw_stream {
    stw_compression compression;
    const uint8_t *bytes;
    size_t size;
    /* What the file declares. A stream that gives more or fewer bytes is corrupt. */
    size_t inflated_size;
    /* For messages. */
    uint32_t mip;
} stw_stream;

/* Refuses a stream whose length or header rules out its declared size. Allocates nothing, so a
 * small file cannot claim much memory by its header alone. */
stow_result stw_stream_check(const stw_texture_load *load, const stw_stream *stream);

/* Writes exactly `inflated_size` bytes to `to`, and stops at the first one too many. */
stow_result stw_stream_inflate(const stw_texture_load *load, const stw_stream *stream, uint8_t *to);

#endif
