/* Profiles from the text that vulkaninfo prints. Its headings and `name = value` lines have kept
 * their names across versions, while their order, indentation and prefixes have not, and a bug
 * tracker changes white space. So each line is trimmed and read alone, within the last heading. */
#include "profile.h"

#include <stdlib.h>
#include <string.h>

enum {
    LINE_SIZE = VK_MAX_PHYSICAL_DEVICE_NAME_SIZE + 128
};

#define DEVICE_HEADING "VkPhysicalDeviceProperties:"
#define MEMORY_HEADING "VkPhysicalDeviceMemoryProperties:"

typedef struct line_reader {
    const char *next;
    const char *end;
    int number;
    char text[LINE_SIZE];
} line_reader;

/* What the current line belongs to. The first three are entries of lists. */
typedef enum section {
    IN_HEAP,
    IN_TYPE,
    IN_FAMILY,
    IN_IDENTITY,
    IN_OTHER
} section;

/* Each list's names in old and new versions, and the fields that each of its entries must have. */
static const struct {
    const char *entry[2];
    const char *fields[3];
    uint32_t most;
} lists[] = {[IN_HEAP] = {{"memoryHeaps["}, {"size"}, VK_MAX_MEMORY_HEAPS},
             [IN_TYPE] = {{"memoryTypes["}, {"heapIndex", "propertyFlags"}, VK_MAX_MEMORY_TYPES},
             [IN_FAMILY] = {{"queueProperties[", "VkQueueFamilyProperties["},
                            {"queueCount", "queueFlags", "minImageTransferGranularity"},
                            STOW_SIM_MAX_QUEUE_FAMILIES}};

/* One GPU of the report. */
typedef struct device {
    stow_sim_profile profile;
    section section;
    /* For each list: its entries so far, and how many the report says that it has. */
    uint32_t entries[STW_COUNT_OF(lists)];
    uint64_t stated[STW_COUNT_OF(lists)];
    /* A bit for each field that the current entry has had. */
    uint32_t fields_seen;
    /* The first flaw and its line, or zero. It matters only if this GPU is the one chosen. */
    int flaw_line;
    sim_flaw flaw;
    int last_line;
} device;

static bool starts_with(const char *text, const char *prefix)
{
    return prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Copies the start of the next line, without quoting marks and outer white space. Zero bytes are
 * left out, which makes ASCII of the UTF-16 that PowerShell's redirection writes. */
static bool read_line(line_reader *lines)
{
    if (lines->next == lines->end)
        return false;
    size_t length = 0;
    while (lines->next < lines->end && *lines->next != '\n') {
        char letter = *lines->next++;
        /* A web page's no-break space. */
        if (letter == '\xC2' && lines->next < lines->end && *lines->next == '\xA0') {
            letter = ' ';
            lines->next++;
        }
        const bool is_margin = !length && (strchr(" \t>`", letter) || (unsigned char)letter > 127);
        if (letter && !is_margin && length < LINE_SIZE - 1)
            lines->text[length++] = letter;
    }
    lines->next += lines->next < lines->end;
    lines->number++;
    while (length && strchr(" \t\r`", lines->text[length - 1]))
        length--;
    lines->text[length] = '\0';
    return true;
}

static bool is_banner(const char *line)
{
    return !strcmp(line, "VULKANINFO") || !strcmp(line, "VULKAN INFO");
}

bool stw_sim_is_vulkaninfo(const char *text, size_t size)
{
    line_reader lines = {.next = text, .end = text + size};
    while (read_line(&lines))
        if (is_banner(lines.text) || !strcmp(lines.text, DEVICE_HEADING) ||
            !strcmp(lines.text, MEMORY_HEADING))
            return true;
    return false;
}

/* A reader at the last banner that has memory after it, or else at the start. That passes whatever
 * a person wrote above, even lines quoted from the report. */
static line_reader find_report(const char *text, size_t size)
{
    line_reader lines = {.next = text, .end = text + size};
    line_reader banner = lines;
    line_reader report = lines;
    while (read_line(&lines)) {
        if (is_banner(lines.text))
            banner = lines;
        if (!strcmp(lines.text, MEMORY_HEADING))
            report = banner;
    }
    return report;
}

/* Reads a decimal or hexadecimal number, lowered to `most`, and moves `*text` past it. */
static bool read_number(const char **text, uint64_t most, uint64_t *number)
{
    const char *digits = *text + strspn(*text, " \t");
    char *end;
    *number = stw_min(strtoull(digits, &end, starts_with(digits, "0x") ? 16 : 10), most);
    *text = end;
    return *digits >= '0' && *digits <= '9' && (!*end || strchr(" \t:]", *end));
}

static bool read_count(const char **text, uint32_t *count)
{
    uint64_t number;
    const bool read = read_number(text, UINT32_MAX, &number);
    *count = (uint32_t)number;
    return read;
}

/* The bits whose names are in `text`, with any prefix and suffix. */
static VkFlags flags_in(const char *text, const char *const *names)
{
    VkFlags flags = 0;
    for (uint32_t bit = 0; names[bit]; bit++)
        if (strstr(text, names[bit]))
            flags |= 1U << bit;
    return flags;
}

/* From "(1,1,1)". */
static bool read_extent(const char *text, VkExtent3D *extent)
{
    char spaced[LINE_SIZE] = "";
    for (size_t at = 0; text[at]; at++)
        spaced[at] = (char)(strchr("(,)", text[at]) ? ' ' : text[at]);
    text = spaced;
    return read_count(&text, &extent->width) && read_count(&text, &extent->height) &&
           read_count(&text, &extent->depth);
}

/* `field` is a place in the current list's `fields`. */
static bool read_entry_field(device *self, size_t field, const char *value)
{
    const uint32_t index = self->entries[self->section] - 1;
    VkPhysicalDeviceMemoryProperties *memory = &self->profile.memory;
    if (self->section == IN_HEAP)
        return read_number(&value, SIM_LARGEST_SIZE, &memory->memoryHeaps[index].size);
    if (self->section == IN_TYPE) {
        VkMemoryType *type = &memory->memoryTypes[index];
        return read_count(&value, field == 0 ? &type->heapIndex : &type->propertyFlags);
    }
    VkQueueFamilyProperties *family = &self->profile.queue_families[index];
    family->timestampValidBits = 64;
    if (field == 0)
        return read_count(&value, &family->queueCount);
    if (field == 2)
        return read_extent(value, &family->minImageTransferGranularity);
    family->queueFlags = flags_in(value, stw_sim_queue_flags);
    /* Old versions leave out "_BINDING". */
    if (strstr(value, "SPARSE"))
        family->queueFlags |= VK_QUEUE_SPARSE_BINDING_BIT;
    /* Only a family for other work than these has none, and it is never the first. */
    return family->queueFlags || index;
}

static bool read_identity(stow_sim_profile *profile, const char *name, const char *value)
{
    if (!strcmp(name, "deviceName"))
        stw_sim_profile_set_name(profile, value);
    if (!strcmp(name, "deviceType")) {
        const VkFlags types = flags_in(value, stw_sim_device_types);
        profile->device_type = (VkPhysicalDeviceType)(types ? stw_lowest_bit(types) : 0);
    }
    return strcmp(name, "vendorID") != 0 || read_count(&value, &profile->vendor_id);
}

/* False if the name is one that a profile has, and its value makes no sense. */
static bool read_field(device *self, const char *name, const char *value)
{
    for (size_t at = 0; at < SIM_LIMIT_COUNT; at++)
        if (!strcmp(name, stw_sim_limits[at].name))
            return read_number(&value, SIM_LARGEST_SIZE,
                               stw_sim_limit_in(&self->profile.limits, &stw_sim_limits[at]));
    if (!strcmp(name, "memoryHeaps: count") || !strcmp(name, "memoryHeapCount"))
        return read_number(&value, UINT32_MAX, &self->stated[IN_HEAP]);
    if (!strcmp(name, "memoryTypes: count") || !strcmp(name, "memoryTypeCount"))
        return read_number(&value, UINT32_MAX, &self->stated[IN_TYPE]);
    if (self->section == IN_IDENTITY)
        return read_identity(&self->profile, name, value);
    for (size_t field = 0; self->section < IN_IDENTITY && field < 3; field++) {
        const char *wanted = lists[self->section].fields[field];
        if (wanted && !strcmp(name, wanted)) {
            self->fields_seen |= 1U << field;
            return read_entry_field(self, field, value);
        }
    }
    return true;
}

/* Ends the current section, which is a flaw if it is an entry that lacks a field. */
static bool enter(device *self, section next)
{
    const section last = self->section;
    for (size_t field = 0; last < IN_IDENTITY && field < 3; field++)
        if (lists[last].fields[field] && !(self->fields_seen >> field & 1))
            return stw_sim_flawed(&self->flaw, "%s%u] has no %s", lists[last].entry[0],
                                  self->entries[last] - 1, lists[last].fields[field]);
    self->section = next;
    self->fields_seen = 0;
    return true;
}

static bool begin_entry(device *self, section list, const char *index_text)
{
    if (!enter(self, list))
        return false;
    uint32_t index;
    if (!read_count(&index_text, &index) || index != self->entries[list])
        return stw_sim_flawed(&self->flaw, "%s%u] should come next", lists[list].entry[0],
                              self->entries[list]);
    if (index == lists[list].most)
        return stw_sim_flawed(&self->flaw, "%s%u] is one more than a profile can have",
                              lists[list].entry[0], index);
    self->entries[list]++;
    return true;
}

/* Cuts `line` up as it reads it. */
static bool read_device_line(device *self, char *line)
{
    for (section list = IN_HEAP; list < IN_IDENTITY; list++)
        for (size_t spelling = 0; spelling < 2; spelling++)
            if (starts_with(line, lists[list].entry[spelling]))
                return begin_entry(self, list, strchr(line, '[') + 1);
    if (starts_with(line, "Vk"))
        return enter(self, strcmp(line, DEVICE_HEADING) ? IN_OTHER : IN_IDENTITY);
    if (self->section == IN_HEAP)
        self->profile.memory.memoryHeaps[self->entries[IN_HEAP] - 1].flags |=
            flags_in(line, stw_sim_heap_flags);

    char *name_end = strchr(line, '=');
    if (!name_end)
        return true;
    const char *value = name_end + 1 + strspn(name_end + 1, " \t");
    while (name_end > line && strchr(" \t", name_end[-1]))
        name_end--;
    *name_end = '\0';
    return read_field(self, line, value) ||
           stw_sim_flawed(&self->flaw, "%.64s cannot be \"%.64s\"", line, value);
}

/* Checks that nothing of the chosen GPU is missing, and completes its profile. */
static bool finish_device(device *self)
{
    if (!enter(self, IN_OTHER))
        return false;
    if (!self->entries[IN_HEAP] && !self->entries[IN_TYPE])
        return stw_sim_flawed(&self->flaw, "no memory heaps are listed; give all that vulkaninfo "
                                           "prints, without --summary");
    for (section list = IN_HEAP; list <= IN_TYPE; list++)
        if (!self->entries[list] || self->entries[list] != self->stated[list])
            return stw_sim_flawed(&self->flaw,
                                  "%s%u] is missing or is not counted; give all that "
                                  "vulkaninfo prints",
                                  lists[list].entry[0],
                                  (uint32_t)stw_min(self->entries[list], self->stated[list]));
    stow_sim_profile *profile = &self->profile;
    profile->memory.memoryHeapCount = self->entries[IN_HEAP];
    profile->memory.memoryTypeCount = self->entries[IN_TYPE];
    profile->queue_family_count = self->entries[IN_FAMILY];
    /* Devices before Vulkan 1.3 state no limit for buffers alone. */
    profile->limits.max_buffer_size =
        stw_or_default(profile->limits.max_buffer_size, profile->limits.max_memory_allocation_size);
    return stw_sim_profile_settle(profile, &self->flaw);
}

/* Reads from the current line to the next GPU's first line. False at the end of the text. */
static bool read_device(line_reader *lines, device *self)
{
    *self = (device){.profile.name = "unnamed", .section = IN_OTHER};
    do {
        if (!self->flaw_line && !read_device_line(self, lines->text))
            self->flaw_line = lines->number;
        self->last_line = lines->number;
        if (!read_line(lines))
            return false;
    } while (strcmp(lines->text, DEVICE_HEADING) != 0);
    return true;
}

/* The GPU that a game would run on ranks highest. */
static int rank_of(const device *self)
{
    switch (self->profile.device_type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 3;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 2;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return 0;
    default: return 1;
    }
}

stow_result stw_sim_profile_from_vulkaninfo(const stow_host *host, const char *source,
                                            const char *text, size_t size,
                                            stow_sim_profile *profile)
{
    /* What precedes the first GPU stands only if there is none: it may be a memory section alone.
     */
    line_reader lines = find_report(text, size);
    device chosen;
    uint32_t gpus = 0;
    for (bool more = read_device(&lines, &chosen); more; gpus++) {
        device next;
        more = read_device(&lines, &next);
        if (!gpus || rank_of(&next) > rank_of(&chosen))
            chosen = next;
    }

    if (!chosen.flaw_line && !finish_device(&chosen))
        chosen.flaw_line = chosen.last_line;
    if (chosen.flaw_line)
        return stw_fail(host, STOW_ERROR_BAD_DATA, "%s:%d: %s", source, chosen.flaw_line,
                        chosen.flaw.cause);
    if (gpus > 1)
        stw_warn(host, "%s lists %u GPUs, and \"%s\" is used; for another, cut this one out",
                 source, gpus, chosen.profile.name);
    *profile = chosen.profile;
    return STOW_OK;
}
