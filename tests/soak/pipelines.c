#include "soak/pipelines.h"

#include "soak/compiler.h"
#include "soak/folder.h"
#include "soak/sabotage.h"

#include "sum.comp.h"

#include <stdio.h>

shared_pipelines pipelines;

static void write_shader(void)
{
    static bool written;
    stw_file_error error;
    require(stw_path_join(pipelines.shader_path, folder, "sum.spv"), "TMPDIR is too long");
    require(written || stw_file_write(pipelines.shader_path, sum_comp, sizeof sum_comp, &error),
            "%s", error.message);
    written = true;
}

static void create(stow_cache_loading loading, bool failing)
{
    open_compiler();
    stow_desc routed = device.desc;
    interpose(&routed);
    stow_pipelines_desc desc = {.instance = routed.instance,
                                .physical_device = routed.physical_device,
                                .device = routed.device,
                                .get_instance_proc_addr = routed.get_instance_proc_addr,
                                .api_version = routed.api_version,
                                .host = routed.host};
    if (episode.plan.pipelines_have_context)
        desc = (stow_pipelines_desc){.context = episode.context};
    desc.dynamic_rendering = device.dynamic_rendering;
    desc.application_name = "soak";
    desc.cache_directory = folder;
    desc.cache_loading = loading;
    for (uint32_t odds = 2; !pipelines.object; odds++) {
        stw_store(&sabotage.host_odds, failing ? odds : 0);
        stw_store(&sabotage.driver_odds, failing ? odds : 0);
        judge(OP_pipelines_create, stow_pipelines_create(&desc, &pipelines.object));
    }
    stw_store(&sabotage.host_odds, 0);
    stw_store(&sabotage.driver_odds, 0);
}

static compiler_books destroy(void)
{
    count(OP_pipelines_destroy);
    stow_pipelines_destroy(pipelines.object);
    pipelines.object = NULL;
    stow_collect_idle(episode.context);
    return close_compiler();
}

void open_pipelines(void)
{
    pipelines = (shared_pipelines){.first_constant = below(CACHE_ENTRIES)};
    write_shader();
    create(one_in(3) ? STOW_CACHE_LOADING_AT_ONCE : STOW_CACHE_LOADING_BACKGROUND,
           episode.plan.failing);
    VkDescriptorSetLayout first_set = episode.binding_layout;
    if (episode.bindless && stw_load(&episode_number) % 2)
        CALL(bindless_get_layout, &first_set);
    pipelines.first_set = ASK_PIPELINES(set_layout_wrap, first_set);
    pipelines.pass = make_pass();
}

void save_pipelines(worker *self, item *unused)
{
    (void)self;
    (void)unused;
    /* Each save waits for the disk. */
    if (one_in(8))
        judge(OP_pipelines_save, stow_pipelines_save(pipelines.object));
}

static void check_stats(void)
{
    stow_pipelines_stats stats;
    ASK_PIPELINES(pipelines_get_stats, &stats);
    const compiler_books books = read_compiler_books();
    require(stats.pipelines == books.live &&
                stats.misses == books.built - stw_load(&pipelines.own_builds) &&
                stats.hits + stats.misses == stw_load(&pipelines.lookups),
            "the pipelines' statistics are not the driver's");
}

void close_pipelines(void)
{
    stow_collect_idle(episode.context);
    check_stats();
    char path[STW_PATH_SIZE];
    count(OP_pipelines_get_cache_path);
    snprintf(path, sizeof path, "%s", stow_pipelines_get_cache_path(pipelines.object));
    require(strncmp(path, folder, strlen(folder)) == 0, "the pipeline cache is in %s", path);
    const compiler_books books = destroy();
    vk.DestroyRenderPass(device.handle, pipelines.pass.handle, NULL);

    create(STOW_CACHE_LOADING_DEFAULT, false);
    const uint64_t saved = destroy().loaded;
    /* A failure in a load or a merge may cost entries. */
    require(episode.plan.failing || !((books.loaded | books.compiled) & ~saved),
            "the pipeline cache's file has lost entries");
    if (books.loaded)
        count(EVENT_warm_starts);
    /* A full cache would have nothing more to save. */
    if (one_in(8))
        remove(path);
}
