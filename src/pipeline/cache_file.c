#include "pipeline/cache_file.h"

#include "base/bits.h"
#include "base/hash.h"

#include <string.h>

static const uint8_t magic[8] = {'S', 'T', 'O', 'W', 'P', 'I', 'P', 'E'};

enum {
    FORMAT_VERSION = 2,

    VERSION_AT = 8,
    CHECKSUM_AT = 12,
    /* The checksum covers everything from here on. */
    OWNER_AT = 20,
    OWNER_SIZE = 44,
    MAIN_SIZE_AT = 64,
    GROWTH_AT = 72,
    /* Where later versions let the file's length tell. */
    VERSION_1_EXTRA_SIZE_AT = 72,
    HEADER_SIZE = STW_CACHE_HEADER_SIZE,
    /* Drivers read their data in place. */
    PART_ALIGNMENT = 16,

    VULKAN_HEADER_SIZE = 32
};

static uint64_t get(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

static uint8_t *put(uint8_t *bytes, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> (8 * i));
    return bytes + size;
}

static void put_owner(uint8_t *at, const stw_cache_owner *owner)
{
    at = put(at, 8, owner->application);
    at = put(at, 4, owner->vendor);
    at = put(at, 4, owner->device);
    at = put(at, 4, owner->pointer_bits);
    at = put(at, 4, owner->driver_id);
    at = put(at, 4, owner->driver_version);
    memcpy(at, owner->uuid, VK_UUID_SIZE);
}

stw_cache_owner stw_cache_owner_of(const stw_pipeline_driver *driver, const char *application_name)
{
    stw_cache_owner owner = {.application = stw_hash(application_name, strlen(application_name)),
                             .vendor = driver->properties.vendorID,
                             .device = driver->properties.deviceID,
                             .pointer_bits = 8 * sizeof(void *),
                             .driver_id = driver->id,
                             .driver_version = driver->properties.driverVersion};
    memcpy(owner.uuid, driver->properties.pipelineCacheUUID, VK_UUID_SIZE);
    return owner;
}

bool stw_cache_blob_fits(const stw_cache_owner *owner, stw_cache_blob blob)
{
    if (blob.size < VULKAN_HEADER_SIZE)
        return false;
    const uint64_t header_size = get(blob.bytes, 4);
    return header_size >= VULKAN_HEADER_SIZE && header_size <= blob.size &&
           get(blob.bytes + 4, 4) == VK_PIPELINE_CACHE_HEADER_VERSION_ONE &&
           get(blob.bytes + 8, 4) == owner->vendor && get(blob.bytes + 12, 4) == owner->device &&
           memcmp(blob.bytes + 16, owner->uuid, VK_UUID_SIZE) == 0;
}

static size_t extra_offset(const stw_cache_parts *parts)
{
    const size_t main_end = HEADER_SIZE + parts->main.size;
    return parts->extra.size ? (size_t)stw_align_up(main_end, PART_ALIGNMENT) : main_end;
}

size_t stw_cache_file_size(const stw_cache_parts *parts)
{
    return extra_offset(parts) + parts->extra.size;
}

uint64_t stw_cache_header_growth(const uint8_t header[STW_CACHE_HEADER_SIZE])
{
    if (memcmp(header, magic, sizeof magic) != 0)
        return 0;
    if (get(header + VERSION_AT, 4) != 1)
        return get(header + GROWTH_AT, 8);
    /* Version 1 does not say, and all of it may be one run's. */
    return get(header + MAIN_SIZE_AT, 8) + get(header + VERSION_1_EXTRA_SIZE_AT, 8);
}

const char *stw_cache_file_decode(const stw_cache_owner *owner, const uint8_t *bytes, size_t size,
                                  stw_cache_parts *parts)
{
    if (!size)
        return "is empty";
    if (memcmp(bytes, magic, (size_t)stw_min(size, sizeof magic)) != 0)
        return "is not a Stowage pipeline cache";
    if (size < HEADER_SIZE)
        return "is truncated";
    const uint64_t version = get(bytes + VERSION_AT, 4);
    if (version < 1 || version > FORMAT_VERSION)
        return "has an unknown format version";

    const uint64_t main_size = get(bytes + MAIN_SIZE_AT, 8);
    const uint64_t extra_size =
        version == 1 ? get(bytes + VERSION_1_EXTRA_SIZE_AT, 8)
                     : stw_excess(size, stw_align_up(HEADER_SIZE + main_size, PART_ALIGNMENT));
    if (!stw_range_fits(main_size, extra_size, size - HEADER_SIZE))
        return "is truncated";
    stw_cache_parts found = {.main = {bytes + HEADER_SIZE, (size_t)main_size},
                             .extra.size = (size_t)extra_size,
                             .largest_growth = stw_cache_header_growth(bytes)};
    if (stw_cache_file_size(&found) != size)
        return "has the wrong length";
    found.extra.bytes = bytes + extra_offset(&found);
    if (get(bytes + CHECKSUM_AT, 8) != stw_hash(bytes + OWNER_AT, size - OWNER_AT))
        return "fails its checksum";

    uint8_t expected[OWNER_SIZE];
    put_owner(expected, owner);
    if (memcmp(bytes + OWNER_AT, expected, OWNER_SIZE) != 0)
        return "belongs to another application, device or driver";
    if (!stw_cache_blob_fits(owner, found.main) ||
        (extra_size && !stw_cache_blob_fits(owner, found.extra)))
        return "holds data without this device's header";
    *parts = found;
    return NULL;
}

void stw_cache_file_encode(const stw_cache_owner *owner, const stw_cache_parts *parts,
                           uint8_t *bytes)
{
    memcpy(bytes, magic, sizeof magic);
    put(bytes + VERSION_AT, 4, FORMAT_VERSION);
    put_owner(bytes + OWNER_AT, owner);
    put(bytes + MAIN_SIZE_AT, 8, parts->main.size);
    put(bytes + GROWTH_AT, 8, parts->largest_growth);
    memcpy(bytes + HEADER_SIZE, parts->main.bytes, parts->main.size);
    if (parts->extra.size)
        memcpy(bytes + extra_offset(parts), parts->extra.bytes, parts->extra.size);
    put(bytes + CHECKSUM_AT, 8, stw_hash(bytes + OWNER_AT, stw_cache_file_size(parts) - OWNER_AT));
}
