#include "cli/device.h"

#include "cli/mirror.h"
#include "cli/output.h"

#include <string.h>

static void keep_last_error(void *user, stow_log_level level, stow_result result,
                            const char *message)
{
    (void)result;
    cli_message *kept = user;
    if (level == STOW_LOG_ERROR)
        snprintf(kept->text, sizeof kept->text, "%s", message);
}

static void keep_first_error(void *user, stow_log_level level, stow_result result,
                             const char *message)
{
    const cli_message *kept = user;
    if (!kept->text[0])
        keep_last_error(user, level, result, message);
}

static void show_warnings_and_keep_error(void *user, stow_log_level level, stow_result result,
                                         const char *message)
{
    if (level == STOW_LOG_WARNING)
        cli_error("%s", message);
    keep_last_error(user, level, result, message);
}

uint32_t cli_budget_heap(const VkPhysicalDeviceMemoryProperties *memory)
{
    uint32_t best = 0;
    for (uint32_t heap = 1; heap < memory->memoryHeapCount; heap++) {
        const VkMemoryHeap *a = &memory->memoryHeaps[heap];
        const VkMemoryHeap *b = &memory->memoryHeaps[best];
        const bool a_is_local = a->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;
        const bool b_is_local = b->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;
        if (a_is_local == b_is_local ? a->size > b->size : a_is_local)
            best = heap;
    }
    return best;
}

cli_status cli_find_profile(const char *name, stow_sim_profile *profile)
{
    if (stow_sim_profile_builtin(name, profile))
        return CLI_OK;
    cli_message error = {""};
    const stow_host host = {.log = show_warnings_and_keep_error, .user = &error};
    const stow_result result = stow_sim_profile_load(&host, name, profile);
    if (result == STOW_OK)
        return CLI_OK;
    const bool meant_as_name = result == STOW_ERROR_IO && !strpbrk(name, "./\\");
    cli_error("%s%s", error.text,
              meant_as_name ? "; nor is it gpu or a built-in profile, which --help lists" : "");
    return CLI_BAD_INPUT;
}

static cli_status find_profile(cli_device *device, const char *name, const stow_host *host)
{
    if (strcmp(name, "gpu") == 0) {
        if (gpu_open(&(gpu_desc){.host = *host}, &device->gpu) != STOW_OK) {
            cli_error("%s", device->last_error.text);
            return CLI_FAILED;
        }
        stow_sim_profile_from_device(vkGetInstanceProcAddr, device->gpu->instance,
                                     device->gpu->physical_device, device->gpu->api_version,
                                     &device->profile);
        return CLI_OK;
    }
    return cli_find_profile(name, &device->profile);
}

static stow_desc describe_simulated(stow_sim *sim, const stow_host *host)
{
    const stow_sim_handles *handles = stow_sim_get_handles(sim);
    return (stow_desc){.instance = handles->instance,
                       .physical_device = handles->physical_device,
                       .device = handles->device,
                       .get_instance_proc_addr = handles->get_instance_proc_addr,
                       .api_version = handles->api_version,
                       .features = STOW_FEATURE_MEMORY_BUDGET,
                       .host = *host};
}

static stow_result create_context(cli_device *device, uint64_t budget, const stow_host *host)
{
    const stow_sim_profile layout =
        device->gpu ? mirror_profile(&device->profile) : device->profile;
    const stow_sim_desc sim_desc = {
        .profile = &layout,
        .features = STOW_SIM_FEATURE_MEMORY_BUDGET,
        .skip_contents = true,
        .host = {.log = keep_first_error, .user = &device->first_violation}};
    stow_result result = stow_sim_create(&sim_desc, &device->sim);
    if (result != STOW_OK) {
        device->last_error = device->first_violation;
        return result;
    }
    device->budget_heap = cli_budget_heap(&device->profile.memory);
    stow_sim_set_heap(device->sim, device->budget_heap, &(stow_sim_heap_state){.budget = budget});

    stow_desc desc =
        device->gpu ? gpu_stow_desc(device->gpu) : describe_simulated(device->sim, host);
    if (device->gpu)
        desc.get_instance_proc_addr = mirror_begin(device->sim, &device->profile, &sim_desc.host);
    result = stow_create(&desc, &device->context);
    return result == STOW_OK ? stow_set_heap_cap(device->context, device->budget_heap, budget)
                             : result;
}

cli_status cli_device_open(cli_device *device, const char *name, uint64_t budget)
{
    *device = (cli_device){0};
    const stow_host host = {.log = keep_last_error, .user = &device->last_error};
    if (!name)
        name = "discrete";
    const cli_status status = find_profile(device, name, &host);
    if (status != CLI_OK)
        return status;
    const stow_result result = create_context(device, budget, &host);
    if (result == STOW_OK)
        return CLI_OK;
    cli_error("%s: %s", name, device->last_error.text);
    const bool profile_at_fault = !device->gpu && result != STOW_ERROR_OUT_OF_HOST_MEMORY;
    cli_device_close(device);
    return profile_at_fault ? CLI_BAD_INPUT : CLI_FAILED;
}

cli_books cli_device_close(cli_device *device)
{
    stow_destroy(device->context);
    cli_books books = {0};
    if (device->sim) {
        books = cli_device_books(device);
        const uint64_t before_leaks = stow_sim_get_violations(device->sim, STOW_SIM_RULE_ANY);
        books.violations += stow_sim_destroy(device->sim) - before_leaks;
    }
    mirror_end();
    gpu_close(device->gpu);
    device->context = NULL;
    device->sim = NULL;
    device->gpu = NULL;
    return books;
}

cli_books cli_device_books(const cli_device *device)
{
    stow_sim_books books = stow_sim_get_books(device->sim);
    const bool real = device->gpu != NULL;
    if (real)
        mirror_complete_books(&books);
    const stow_sim_usage *local = &books.heaps[device->budget_heap];
    return (cli_books){.held = real ? books.total.requested : books.total.held,
                       .peak_held = real ? books.total.peak_requested : books.total.peak_held,
                       .peak_objects = books.total.peak_objects,
                       .peak_device_local = real ? local->peak_requested : local->peak_held,
                       .driver_calls = books.allocate_calls + books.free_calls,
                       .violations = books.violations};
}

uint64_t cli_device_claim(const cli_device *device, const stow_sim_range *range)
{
    stow_sim_range judged = *range;
    if (device->gpu)
        judged.memory = mirror_twin(range->memory);
    return stow_sim_claim(device->sim, &judged);
}

uint32_t cli_device_all_types(const cli_device *device)
{
    return (uint32_t)((UINT64_C(1) << device->profile.memory.memoryTypeCount) - 1);
}
