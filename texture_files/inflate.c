#include "inflate.h"

#include <limits.h>

#define ZLIB_CONST
#include <zlib.h>
/* For a decoder in the host's memory. */
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>
#include <zstd_errors.h>

/* The most that one byte can become. Zstandard's best is a block of 128 KiB in 4 bytes, and
 * deflate's is a match of 258 bytes in 2 bits. */
enum {
    ZSTD_BEST_RATIO = 32768,
    ZLIB_BEST_RATIO = 1032
};

static stow_result refuse_size(const stw_texture_load *load, const stw_stream *stream,
                               const char *comparison)
{
    return stw_texture_corrupt(load, "mip %u inflates to %s than its declared %llu bytes",
                               stream->mip, comparison, (unsigned long long)stream->inflated_size);
}

static stow_result refuse_stream(const stw_texture_load *load, const stw_stream *stream,
                                 const char *cause)
{
    const char *library = stream->compression == STW_COMPRESSION_ZSTD ? "Zstandard" : "zlib";
    return stw_texture_corrupt(load, "of mip %u, %s says \"%s\"", stream->mip, library, cause);
}

stow_result stw_stream_check(const stw_texture_load *load, const stw_stream *stream)
{
    const bool zstd = stream->compression == STW_COMPRESSION_ZSTD;
    if (stream->inflated_size / (zstd ? ZSTD_BEST_RATIO : ZLIB_BEST_RATIO) > stream->size)
        return refuse_size(load, stream, "fewer");
    if (!zstd)
        return STOW_OK;
    const unsigned long long stated = ZSTD_findDecompressedSize(stream->bytes, stream->size);
    if (stated == ZSTD_CONTENTSIZE_ERROR)
        return refuse_stream(load, stream, "these are not whole frames");
    if (stated == ZSTD_CONTENTSIZE_UNKNOWN || stated == stream->inflated_size)
        return STOW_OK;
    return refuse_size(load, stream, stated > stream->inflated_size ? "more" : "fewer");
}

static stow_result inflate_zstd(const stw_texture_load *load, const stw_stream *stream, uint8_t *to)
{
    /* Decoding in one call uses `to` as its window, so no frame can ask for more than this. */
    const size_t workspace_size = ZSTD_estimateDCtxSize();
    void *workspace = stw_alloc(&load->desc.host, workspace_size);
    if (!workspace)
        return stw_texture_out_of_memory(load);
    const size_t size = ZSTD_decompressDCtx(ZSTD_initStaticDCtx(workspace, workspace_size), to,
                                            stream->inflated_size, stream->bytes, stream->size);
    stw_release(&load->desc.host, workspace, workspace_size);

    if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall)
        return refuse_size(load, stream, "more");
    if (ZSTD_isError(size))
        return refuse_stream(load, stream, ZSTD_getErrorName(size));
    return size == stream->inflated_size ? STOW_OK : refuse_size(load, stream, "fewer");
}

static void *allocate_for_zlib(void *host, uInt count, uInt size)
{
    return stw_sized_alloc(host, (size_t)count * size);
}

static void release_for_zlib(void *host, void *memory)
{
    stw_sized_release(host, memory);
}

static stow_result inflate_zlib(const stw_texture_load *load, const stw_stream *stream, uint8_t *to)
{
    stow_host host = load->desc.host;
    z_stream zlib = {.next_in = stream->bytes,
                     .zalloc = allocate_for_zlib,
                     .zfree = release_for_zlib,
                     .opaque = &host};
    zlib.next_out = to;
    const uint8_t *input_end = stream->bytes + stream->size;
    const uint8_t *output_end = to + stream->inflated_size;
    int status = inflateInit(&zlib);
    /* zlib counts in 32 bits. It says Z_BUF_ERROR once either side can go no further. */
    while (status == Z_OK) {
        zlib.avail_in = (uInt)stw_min((size_t)(input_end - zlib.next_in), UINT_MAX);
        zlib.avail_out = (uInt)stw_min((size_t)(output_end - zlib.next_out), UINT_MAX);
        status = inflate(&zlib, Z_NO_FLUSH);
    }
    const char *cause = zlib.msg ? zlib.msg : zError(status);
    const bool full = zlib.next_out == output_end;
    const bool input_left = zlib.next_in != input_end;
    inflateEnd(&zlib);

    switch (status) {
    case Z_STREAM_END: return full ? STOW_OK : refuse_size(load, stream, "fewer");
    case Z_MEM_ERROR: return stw_texture_out_of_memory(load);
    case Z_BUF_ERROR:
        return input_left ? refuse_size(load, stream, "more")
                          : refuse_stream(load, stream, "unexpected end of stream");
    default: return refuse_stream(load, stream, cause);
    }
}

stow_result stw_stream_inflate(const stw_texture_load *load, const stw_stream *stream, uint8_t *to)
{
    if (stream->compression == STW_COMPRESSION_ZSTD)
        return inflate_zstd(load, stream, to);
    return inflate_zlib(load, stream, to);
}
