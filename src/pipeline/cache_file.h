/* The cache file's format, which docs/pipelines.md defines. Released files must stay readable. */
#ifndef STW_PIPELINE_CACHE_FILE_H
#define STW_PIPELINE_CACHE_FILE_H

#include "pipeline/driver.h"

#define STW_CACHE_HEADER_SIZE 80

/* Whose file it is. All of this is in both the file's name and its header. */
typedef struct stw_cache_owner {
    /* A hash of the application's name. */
    uint64_t application;
    uint32_t vendor;
    uint32_t device;
    uint32_t pointer_bits;
    uint32_t driver_id;
    uint32_t driver_version;
    uint8_t uuid[VK_UUID_SIZE];
} stw_cache_owner;

stw_cache_owner stw_cache_owner_of(const stw_pipeline_driver *driver, const char *application_name);

/* What one vkGetPipelineCacheData gave. */
typedef struct stw_cache_blob {
    const uint8_t *bytes;
    size_t size;
} stw_cache_blob;

/* `extra` is empty except in a file saved before two caches could be merged. */
typedef struct stw_cache_parts {
    stw_cache_blob main;
    stw_cache_blob extra;
    /* The most bytes that one run has added since the file last started cold. */
    uint64_t largest_growth;
} stw_cache_parts;

/* Whether the blob starts with the Vulkan header of the owner's device. */
bool stw_cache_blob_fits(const stw_cache_owner *owner, stw_cache_blob blob);

/* Returns NULL and points `parts` into `bytes`, or returns what is wrong: "is empty". */
const char *stw_cache_file_decode(const stw_cache_owner *owner, const uint8_t *bytes, size_t size,
                                  stw_cache_parts *parts);

/* The `largest_growth` that a header claims, before the file is read and checked. Zero if it is no
 * header. */
uint64_t stw_cache_header_growth(const uint8_t header[STW_CACHE_HEADER_SIZE]);

size_t stw_cache_file_size(const stw_cache_parts *parts);
/* `bytes` are that many zeros. */
void stw_cache_file_encode(const stw_cache_owner *owner, const stw_cache_parts *parts,
                           uint8_t *bytes);

#endif
