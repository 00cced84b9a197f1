/* Profiles as JSON. */
#include "profile.h"

#include "base/file.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

enum {
    FORMAT_VERSION = 1
};

/* Drivers report sizes past what Jansson's integers hold, so every number is read as a real.
 * Some end their strings with a zero character. */
#define DECODING (JSON_DECODE_INT_AS_REAL | JSON_DECODE_ANY | JSON_ALLOW_NUL)

/* `name` is in capitals; `text` may be in any case, with spaces around it. */
static bool spells(const char *text, const char *name)
{
    const char *spaces = " \t\r\n";
    for (text += strspn(text, spaces); *name; text++, name++)
        if (*text != *name && !(*text >= 'a' && *text <= 'z' && *text - 'a' + 'A' == *name))
            return false;
    return !text[strspn(text, spaces)];
}

static int place_in(const char *const *names, const json_t *name)
{
    for (int at = 0; json_is_string(name) && names[at]; at++)
        if (spells(json_string_value(name), names[at]))
            return at;
    return -1;
}

static bool is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

/* Numbers above `most` become `most`. */
static bool read_number(const json_t *value, const char *name, uint64_t most, uint64_t *number,
                        sim_flaw *flaw)
{
    const double real = json_number_value(value);
    *number = real >= (double)most ? most : real > 0 ? (uint64_t)real : 0;
    if (!value)
        return stw_sim_flawed(flaw, "\"%s\" is missing", name);
    if (!json_is_number(value) || (*number < most && (double)*number != real))
        return stw_sim_flawed(flaw, "\"%s\" must be a whole number, zero or more", name);
    return true;
}

static bool read_count(const json_t *value, const char *name, uint32_t *count, sim_flaw *flaw)
{
    uint64_t number;
    const bool read = read_number(value, name, UINT32_MAX, &number, flaw);
    *count = (uint32_t)number;
    return read;
}

static bool read_flags(const json_t *item, const char *const *names, VkFlags *flags, sim_flaw *flaw)
{
    const json_t *list = json_object_get(item, "flags");
    bool sound = is_absent(list) || json_is_array(list);
    for (size_t at = 0; at < json_array_size(list); at++) {
        const int bit = place_in(names, json_array_get(list, at));
        *flags |= bit >= 0 ? 1U << bit : 0;
        sound = sound && json_is_string(json_array_get(list, at));
    }
    return sound || stw_sim_flawed(flaw, "\"flags\" must be a list of names");
}

static bool read_heap(const json_t *item, stow_sim_profile *profile, sim_flaw *flaw)
{
    VkMemoryHeap *heap = &profile->memory.memoryHeaps[profile->memory.memoryHeapCount++];
    return read_number(json_object_get(item, "size"), "size", SIM_LARGEST_SIZE, &heap->size,
                       flaw) &&
           read_flags(item, stw_sim_heap_flags, &heap->flags, flaw);
}

static bool read_type(const json_t *item, stow_sim_profile *profile, sim_flaw *flaw)
{
    VkMemoryType *type = &profile->memory.memoryTypes[profile->memory.memoryTypeCount++];
    return read_count(json_object_get(item, "heap"), "heap", &type->heapIndex, flaw) &&
           read_flags(item, stw_sim_type_flags, &type->propertyFlags, flaw);
}

static bool read_family(const json_t *item, stow_sim_profile *profile, sim_flaw *flaw)
{
    VkQueueFamilyProperties *family = &profile->queue_families[profile->queue_family_count++];
    *family = (VkQueueFamilyProperties){0, 1, 64, {1, 1, 1}};
    const json_t *count = json_object_get(item, "count");
    if (!read_flags(item, stw_sim_queue_flags, &family->queueFlags, flaw) ||
        (!is_absent(count) && !read_count(count, "count", &family->queueCount, flaw)))
        return false;
    const char *key = "minImageTransferGranularity";
    const json_t *steps = json_object_get(item, key);
    if (is_absent(steps))
        return true;
    if (json_array_size(steps) != 3)
        return stw_sim_flawed(flaw, "\"%s\" must be a list of three numbers", key);
    VkExtent3D *granularity = &family->minImageTransferGranularity;
    return read_count(json_array_get(steps, 0), key, &granularity->width, flaw) &&
           read_count(json_array_get(steps, 1), key, &granularity->height, flaw) &&
           read_count(json_array_get(steps, 2), key, &granularity->depth, flaw);
}

static bool read_list(const json_t *root, const char *section, size_t most,
                      bool (*read_item)(const json_t *, stow_sim_profile *, sim_flaw *),
                      stow_sim_profile *profile, sim_flaw *flaw)
{
    *flaw = (sim_flaw){.section = section};
    const json_t *list = json_object_get(root, section);
    if ((!is_absent(list) && !json_is_array(list)) || json_array_size(list) > most)
        return stw_sim_flawed(flaw, "\"%s\" must be a list of at most %zu objects", section, most);
    for (; flaw->index < json_array_size(list); flaw->index++) {
        const json_t *item = json_array_get(list, flaw->index);
        if (!json_is_object(item))
            return stw_sim_flawed(flaw, "each entry of \"%s\" must be an object", section);
        if (!read_item(item, profile, flaw))
            return false;
    }
    return true;
}

static bool read_limits(const json_t *object, stow_sim_limits *limits, sim_flaw *flaw)
{
    *flaw = (sim_flaw){.section = "limits"};
    if (!is_absent(object) && !json_is_object(object))
        return stw_sim_flawed(flaw, "\"limits\" must be an object");
    for (const sim_limit *limit = stw_sim_limits; limit < stw_sim_limits + SIM_LIMIT_COUNT;
         limit++) {
        flaw->key = limit->name;
        const json_t *value = json_object_get(object, limit->name);
        if (!is_absent(value) && !read_number(value, limit->name, SIM_LARGEST_SIZE,
                                              stw_sim_limit_in(limits, limit), flaw))
            return false;
    }
    return true;
}

static void read_identity(const json_t *root, stow_sim_profile *profile)
{
    const json_t *name = json_object_get(root, "name");
    stw_sim_profile_set_name(profile, json_is_string(name) ? json_string_value(name) : "unnamed");
    const int type = place_in(stw_sim_device_types, json_object_get(root, "deviceType"));
    profile->device_type = (VkPhysicalDeviceType)(type < 0 ? 0 : type);
    read_count(json_object_get(root, "vendorID"), "vendorID", &profile->vendor_id, &(sim_flaw){0});
}

static bool read_profile(const json_t *root, stow_sim_profile *profile, sim_flaw *flaw)
{
    if (!json_is_object(root))
        return stw_sim_flawed(flaw, "a profile must be a JSON object");
    if (json_object_get(root, "capabilities") && !json_object_get(root, "heaps"))
        return stw_sim_flawed(
            flaw,
            "this is a Vulkan Profiles file, as from vulkaninfo, and lists "
            "no heaps; give what vulkaninfo prints without --json, or use stowage info --json");
    const json_t *version = json_object_get(root, "profileVersion");
    flaw->section = "profileVersion";
    if (!is_absent(version) && json_number_value(version) != FORMAT_VERSION)
        return stw_sim_flawed(flaw, "\"profileVersion\" is not 1; a later Stowage may read it");
    read_identity(root, profile);
    return read_list(root, "heaps", VK_MAX_MEMORY_HEAPS, read_heap, profile, flaw) &&
           read_list(root, "types", VK_MAX_MEMORY_TYPES, read_type, profile, flaw) &&
           read_list(root, "queueFamilies", STOW_SIM_MAX_QUEUE_FAMILIES, read_family, profile,
                     flaw) &&
           read_limits(json_object_get(root, "limits"), &profile->limits, flaw) &&
           stw_sim_profile_settle(profile, flaw);
}

/* Jansson's values do not know their lines, so a flaw is found again by having it skip values in
 * text that is known to be valid. */

static const char *skip_any(const char *at, const char *end, const char *characters)
{
    while (at < end && strchr(characters, *at))
        at++;
    return at;
}

/* Moves to the next value, and says whether the skipped one was the string `wanted`. */
static bool skip_value(const char **at, const char *end, const char *wanted)
{
    json_error_t error;
    json_t *value = json_loadb(*at, (size_t)(end - *at), DECODING | JSON_DISABLE_EOF_CHECK, &error);
    const bool found =
        wanted && json_is_string(value) && strcmp(json_string_value(value), wanted) == 0;
    *at = value ? skip_any(*at + error.position, end, " \t\r\n,:") : end;
    json_decref(value);
    return found;
}

/* The start of a member of the object or list at `container`, or `container` if it has none. */
static const char *find_member(const char *container, const char *end, const char *key,
                               size_t index)
{
    if (container == end || *container != (key ? '{' : '['))
        return container;
    const char *at = skip_any(container + 1, end, " \t\r\n");
    while (at < end && *at != '}' && *at != ']') {
        if (key ? skip_value(&at, end, key) : index-- == 0)
            return at;
        skip_value(&at, end, NULL);
    }
    return container;
}

static int line_of(const sim_flaw *flaw, const char *text, const char *end)
{
    const char *root = skip_any(text, end, " \t\r\n");
    const char *at = flaw->section ? find_member(root, end, flaw->section, 0) : root;
    if (at != root)
        at = find_member(at, end, flaw->key, flaw->index);
    int line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

stow_result stow_sim_profile_parse(const stow_host *host, const char *source, const char *text,
                                   size_t size, stow_sim_profile *profile)
{
    const stow_host silent = {0};
    host = host ? host : &silent;
    source = source ? source : "profile";
    if (size && size <= STOW_SIM_MAX_VULKANINFO_SIZE && stw_sim_is_vulkaninfo(text, size))
        return stw_sim_profile_from_vulkaninfo(host, source, text, size, profile);
    if (size > STOW_SIM_MAX_PROFILE_SIZE)
        return stw_fail(host, STOW_ERROR_OVER_LIMIT, "%s: a profile may have %u bytes, not %zu",
                        source, STOW_SIM_MAX_PROFILE_SIZE, size);
    if (size >= 2 &&
        (!text[0] || !text[1] || !memcmp(text, "\xFF\xFE", 2) || !memcmp(text, "\xFE\xFF", 2)))
        return stw_fail(host, STOW_ERROR_BAD_DATA,
                        "%s:1: this is UTF-16 or binary; save it as UTF-8", source);
    if (size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) {
        text += 3;
        size -= 3;
    }
    if (!size)
        return stw_fail(host, STOW_ERROR_BAD_DATA, "%s:1: the profile is empty", source);
    json_error_t error;
    json_t *root = json_loadb(text, size, DECODING | JSON_REJECT_DUPLICATES, &error);
    if (!root)
        return stw_fail(host, STOW_ERROR_BAD_DATA, "%s:%d: %s%s", source, error.line, error.text,
                        memchr(text, '{', size) ? "" : "; a profile is JSON, or vulkaninfo's text");
    stow_sim_profile read = {0};
    sim_flaw flaw = {0};
    const bool sound = read_profile(root, &read, &flaw);
    json_decref(root);
    if (!sound)
        return stw_fail(host, STOW_ERROR_BAD_DATA, "%s:%d: %s", source,
                        line_of(&flaw, text, text + size), flaw.cause);
    *profile = read;
    return STOW_OK;
}

stow_result stow_sim_profile_load(const stow_host *host, const char *path,
                                  stow_sim_profile *profile)
{
    const stow_host silent = {0};
    host = host ? host : &silent;
    stw_file_contents file;
    stw_file_error error;
    if (!stw_file_read(host, path, STOW_SIM_MAX_VULKANINFO_SIZE, &file, &error))
        return stw_file_fail(host, &error);
    const stow_result result =
        stow_sim_profile_parse(host, path, (const char *)file.bytes, file.size, profile);
    stw_file_release(host, &file);
    return result;
}

/* The writers yield NULL when out of memory, which json_pack passes on. */

static json_t *appended(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *write_flags(const char *const *names, VkFlags flags)
{
    json_t *list = json_array();
    for (int bit = 0; names[bit]; bit++)
        if (flags >> bit & 1)
            list = appended(list, json_string(names[bit]));
    return list;
}

static json_t *write_number(uint64_t number)
{
    return json_integer((json_int_t)stw_min(number, SIM_LARGEST_SIZE));
}

static json_t *write_limits(stow_sim_limits limits)
{
    json_t *object = json_object();
    for (const sim_limit *limit = stw_sim_limits; limit < stw_sim_limits + SIM_LIMIT_COUNT;
         limit++) {
        if (json_object_set_new(object, limit->name,
                                write_number(*stw_sim_limit_in(&limits, limit))) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

static json_t *write_family(const VkQueueFamilyProperties *family)
{
    const VkExtent3D steps = family->minImageTransferGranularity;
    return json_pack("{s:o, s:I, s:[III]}", "flags",
                     write_flags(stw_sim_queue_flags, family->queueFlags), "count",
                     (json_int_t)family->queueCount, "minImageTransferGranularity",
                     (json_int_t)steps.width, (json_int_t)steps.height, (json_int_t)steps.depth);
}

static json_t *write_profile(const stow_sim_profile *profile)
{
    const VkPhysicalDeviceMemoryProperties *memory = &profile->memory;
    json_t *heaps = json_array();
    for (uint32_t at = 0; at < stw_min(memory->memoryHeapCount, VK_MAX_MEMORY_HEAPS); at++)
        heaps = appended(heaps,
                         json_pack("{s:o, s:o}", "size", write_number(memory->memoryHeaps[at].size),
                                   "flags",
                                   write_flags(stw_sim_heap_flags, memory->memoryHeaps[at].flags)));
    json_t *types = json_array();
    for (uint32_t at = 0; at < stw_min(memory->memoryTypeCount, VK_MAX_MEMORY_TYPES); at++)
        types = appended(types, json_pack("{s:o, s:o}", "heap",
                                          write_number(memory->memoryTypes[at].heapIndex), "flags",
                                          write_flags(stw_sim_type_flags,
                                                      memory->memoryTypes[at].propertyFlags)));
    json_t *families = json_array();
    for (uint32_t at = 0; at < stw_min(profile->queue_family_count, STOW_SIM_MAX_QUEUE_FAMILIES);
         at++)
        families = appended(families, write_family(&profile->queue_families[at]));

    /* Jansson refuses a name that is not UTF-8. */
    json_t *name = json_string(profile->name);
    const uint32_t type = (uint32_t)profile->device_type;
    return json_pack(
        "{s:i, s:o, s:I, s:s, s:o, s:o, s:o, s:o}", "profileVersion", FORMAT_VERSION, "name",
        name ? name : json_string("unnamed"), "vendorID", (json_int_t)profile->vendor_id,
        "deviceType", stw_sim_device_types[type <= VK_PHYSICAL_DEVICE_TYPE_CPU ? type : 0], "heaps",
        heaps, "types", types, "limits", write_limits(profile->limits), "queueFamilies", families);
}

size_t stow_sim_profile_write(const stow_sim_profile *profile, char *text, size_t capacity)
{
    json_t *root = write_profile(profile);
    const size_t length = root ? json_dumpb(root, text, capacity, JSON_INDENT(2)) : 0;
    json_decref(root);
    if (capacity)
        text[length < capacity ? length : 0] = '\0';
    return length;
}
