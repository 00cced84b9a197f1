#include "stb.h"

#include <limits.h>

typedef struct decoding {
    const stow_host *host;
    /* Stops a small image from inflating into gigabytes. */
    uint64_t largest_allocation;
    bool out_of_memory;
    bool inflated;
} decoding;

/* stb's allocation hooks take no user pointer. Set only during stw_stb_decode. */
static STW_THREAD_LOCAL decoding *current;

static void *allocate(size_t size)
{
    if (size > current->largest_allocation) {
        current->inflated = true;
        return NULL;
    }
    void *memory = stw_sized_alloc(current->host, size);
    current->out_of_memory |= !memory;
    return memory;
}

static void *reallocate(void *old, size_t old_size, size_t size)
{
    void *memory = allocate(size);
    if (memory && old) {
        memcpy(memory, old, (size_t)stw_min(old_size, size));
        stw_sized_release(current->host, old);
    }
    return memory;
}

#define STBI_MALLOC(size) allocate(size)
#define STBI_REALLOC_SIZED(old, old_size, size) reallocate(old, old_size, size)
#define STBI_FREE(memory) stw_sized_release(current->host, memory)
#define STBI_ASSERT(condition) ((void)0)
#define STBI_NO_STDIO
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_TGA
/* The program may have an stb_image of its own. */
#define STB_IMAGE_STATIC
/* The analyser would report on stb's code as if it were ours. */
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#endif
#include <stb_image.h>

static void *decode(const stw_stb_job *job, int *width, int *height)
{
    const int size = (int)job->size;
    const int wanted = (int)job->channels;
    int stored;
    if (job->type == STW_SAMPLE_16)
        return stbi_load_16_from_memory(job->bytes, size, width, height, &stored, wanted);
    return stbi_load_from_memory(job->bytes, size, width, height, &stored, wanted);
}

stow_result stw_stb_decode(const stw_texture_load *load, const stw_stb_job *job, void **texels)
{
    /* stb counts in int. Its PNG reader refuses samples past 2^30, and doubles its buffers. */
    const uint64_t texel_size = (uint64_t)job->channels << job->type;
    if (job->size > STOW_GIB(1) + STOW_MIB(16) ||
        (uint64_t)job->width * job->height * texel_size > STOW_GIB(1))
        return stw_texture_fail(load, STOW_ERROR_OVER_LIMIT,
                                "too large: %u x %u texels take more than the decoder's 1 GiB",
                                job->width, job->height);

    /* JPEG pads to blocks of up to 32 texels, and no decoder holds more than 16 bytes for one. */
    const uint64_t padded = ((uint64_t)job->width + 32) * ((uint64_t)job->height + 32) * 16;
    decoding state = {.host = &load->desc.host,
                      .largest_allocation =
                          stw_min(2 * (padded + job->size) + STOW_MIB(1), INT_MAX)};
    int width = 0;
    int height = 0;
    current = &state;
    *texels = decode(job, &width, &height);
    current = NULL;
    if (*texels && !state.out_of_memory && (uint32_t)width == job->width &&
        (uint32_t)height == job->height)
        return STOW_OK;

    stw_sized_release(state.host, *texels);
    *texels = NULL;
    if (state.out_of_memory)
        return stw_texture_out_of_memory(load);
    if (state.inflated)
        return stw_texture_corrupt(load, "its data unpacks to far more than %u x %u texels",
                                   job->width, job->height);
    const char *reason = stbi_failure_reason();
    return stw_texture_corrupt(load, "the decoder says \"%s\"", reason ? reason : "bad data");
}
