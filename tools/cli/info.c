#include "cli/device.h"
#include "cli/output.h"

#include <stdlib.h>

typedef struct type_ranking {
    uint32_t types[VK_MAX_MEMORY_TYPES];
    uint32_t count;
} type_ranking;

/* Empty where no type suits the domain. */
static type_ranking rank_types(const cli_device *device, stow_domain domain)
{
    const bool holds_images = domain == STOW_DOMAIN_TEXTURE || domain == STOW_DOMAIN_TARGET;
    const stow_allocation_desc desc = {
        .domain = domain, .tiling = holds_images ? STOW_TILING_OPTIMAL : STOW_TILING_LINEAR};
    type_ranking ranking;
    if (stow_rank_memory_types(device->context, cli_device_all_types(device), &desc, ranking.types,
                               &ranking.count) != STOW_OK)
        ranking.count = 0;
    return ranking;
}

static json_t *profile_json(const stow_sim_profile *profile)
{
    const size_t length = stow_sim_profile_write(profile, NULL, 0);
    char *text = malloc(length + 1);
    json_t *root = NULL;
    if (text && stow_sim_profile_write(profile, text, length + 1))
        root = json_loads(text, 0, NULL);
    free(text);
    cli_need_memory(root != NULL);
    return root;
}

/* The device's profile, with what the library makes of it under keys that profiles ignore. */
static json_t *describe(const cli_device *device)
{
    json_t *root = profile_json(&device->profile);
    stow_stats stats;
    stow_get_stats(device->context, &stats);
    for (uint32_t at = 0; at < stats.heap_count; at++) {
        json_t *heap = json_array_get(json_object_get(root, "heaps"), at);
        cli_json_set_integer(heap, "budget", stats.budgets[at].budget);
    }
    json_t *domains = json_object();
    for (stow_domain domain = STOW_DOMAIN_GEOMETRY; domain < STOW_DOMAIN_COUNT; domain++) {
        const type_ranking ranking = rank_types(device, domain);
        json_t *types = json_array();
        for (uint32_t at = 0; at < ranking.count; at++)
            cli_need_memory(json_array_append_new(types, json_integer(ranking.types[at])) == 0);
        cli_json_set(domains, stow_domain_name(domain), types);
    }
    cli_json_set(root, "domains", domains);
    return root;
}

static void print_flags(const json_t *owner)
{
    const json_t *flags = json_object_get(owner, "flags");
    for (size_t at = 0; at < json_array_size(flags); at++)
        printf("%s%s", at ? " " : "  ", json_string_value(json_array_get(flags, at)));
    putchar('\n');
}

static uint64_t integer_of(const json_t *owner, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(owner, key));
}

static void print_title(const cli_device *device)
{
    cli_print_text(stdout, device->profile.name);
    if (!device->gpu) {
        puts(" (simulated)");
        return;
    }
    printf(", Vulkan %u.%u\n\nEnabled\n", VK_API_VERSION_MAJOR(device->gpu->api_version),
           VK_API_VERSION_MINOR(device->gpu->api_version));
    for (gpu_features bit = 1; bit & GPU_ALL_FEATURES; bit <<= 1)
        if (device->gpu->features & bit)
            printf("  %s\n", gpu_feature_name((gpu_feature_bits)bit));
}

static void print_domains(const cli_device *device)
{
    puts("\nDomain    Goes to           Falls back to types");
    for (stow_domain domain = STOW_DOMAIN_GEOMETRY; domain < STOW_DOMAIN_COUNT; domain++) {
        const type_ranking ranking = rank_types(device, domain);
        printf("%-10s", stow_domain_name(domain));
        if (!ranking.count) {
            puts("no suitable type");
            continue;
        }
        const int width = printf("type %u in heap %u", ranking.types[0],
                                 device->profile.memory.memoryTypes[ranking.types[0]].heapIndex);
        printf("%*s%s", width < 18 ? 18 - width : 1, "", ranking.count > 1 ? "" : "none");
        for (uint32_t at = 1; at < ranking.count; at++)
            printf("%s%u", at > 1 ? ", " : "", ranking.types[at]);
        putchar('\n');
    }
}

/* The tables come from the JSON, so that flags and limits go by the same names in both. */
static void print_summary(const cli_device *device, json_t *root)
{
    print_title(device);
    size_t at;
    json_t *item;
    puts("\nHeap        Size      Budget  Flags");
    json_array_foreach(json_object_get(root, "heaps"), at, item)
    {
        printf("%4zu  %10s  %10s", at, cli_size(integer_of(item, "size")).text,
               cli_size(integer_of(item, "budget")).text);
        print_flags(item);
    }
    puts("\nType  Heap  Flags");
    json_array_foreach(json_object_get(root, "types"), at, item)
    {
        printf("%4zu  %4u", at, (unsigned)integer_of(item, "heap"));
        print_flags(item);
    }
    print_domains(device);
    puts("\nLimits");
    const char *name;
    json_object_foreach(json_object_get(root, "limits"), name, item)
    {
        printf("  %-34s%" JSON_INTEGER_FORMAT "\n", name, json_integer_value(item));
    }
}

static cli_status run(char **arguments)
{
    const char *name = NULL;
    bool json = false;
    const cli_option options[] = {
        {"--device", "DEVICE", CLI_DEVICE_HELP, .text = &name},
        {"--json", NULL, "Print a device profile, which --device accepts", .flag = &json},
    };
    cli_status status;
    if (!cli_parse(&cli_info_command, options, STW_COUNT_OF(options), arguments, &status))
        return status;
    cli_device device;
    status = cli_device_open(&device, name, 0);
    if (status != CLI_OK)
        return status;
    json_t *root = describe(&device);
    if (json) {
        cli_json_print(root);
    } else {
        print_summary(&device, root);
        json_decref(root);
    }
    cli_device_close(&device);
    return CLI_OK;
}

const cli_command cli_info_command = {
    "info", "Show a device's memory, and where each domain would go",
    "Shows a device's heaps, memory types, budgets and limits, and the types that each\n"
    "domain would try.",
    run};
