/* The memory plan of a 4K game: a hard cap for each purpose, and a streamer that gives up its
 * oldest textures when theirs is reached. */
#include "example.h"

static const struct {
    stow_domain domain;
    VkDeviceSize cap;
} plan[] = {
    {STOW_DOMAIN_GEOMETRY, STOW_MIB(512)},
    {STOW_DOMAIN_TEXTURE, STOW_MIB(512)},
    /* Twelve targets of 3840 × 2160 at four bytes a texel, and shadow maps. */
    {STOW_DOMAIN_TARGET, STOW_MIB(512)},
    /* The frame heaps. */
    {STOW_DOMAIN_UNIFORM, STOW_MIB(64)},
    {STOW_DOMAIN_STAGING, STOW_MIB(128)},
};

/* At 21 MiB each, half as much again as their cap. */
enum {
    TEXTURES = 36
};

typedef struct texture_streamer {
    stow_context *context;
    stow_image textures[TEXTURES];
    uint32_t loaded;
    uint32_t evicted;
} texture_streamer;

static bool evict_oldest(void *user, const stow_shortage *shortage)
{
    texture_streamer *streamer = user;
    if (shortage->kind != STOW_SHORTAGE_DOMAIN_CAP || shortage->domain != STOW_DOMAIN_TEXTURE ||
        streamer->evicted == streamer->loaded)
        return false;
    check(stow_image_destroy(streamer->context, streamer->textures[streamer->evicted++]));
    return true;
}

/* Tries for one more texture in each frame. */
static void run_frame(texture_streamer *streamer)
{
    stow_frame frame;
    check(stow_frame_begin(streamer->context, &frame));
    const stow_texture_desc desc = {
        .image = {VK_FORMAT_R8G8B8A8_SRGB, 2048, 2048, .mip_count = STOW_ALL_MIPS}};
    const stow_result result =
        stow_texture_create(streamer->context, &desc, &streamer->textures[streamer->loaded]);
    /* An evicted texture keeps its memory until the frames that could draw it have completed. */
    if (result != STOW_TRY_AGAIN) {
        check(result);
        streamer->loaded++;
    }
    check(stow_frame_submit(streamer->context, frame, NULL, VK_NULL_HANDLE));
    check(stow_point_wait(streamer->context, frame.done, UINT64_MAX));
}

int main(int argument_count, char **arguments)
{
    (void)arguments;
    const example_device gpu = open_device(&(device_needs){.validation = argument_count > 1});
    texture_streamer streamer = {0};
    stow_desc desc = describe_context(&gpu);
    desc.evict = evict_oldest;
    desc.residency_user = &streamer;
    check(stow_create(&desc, &streamer.context));
    stow_context *context = streamer.context;
    for (size_t at = 0; at < sizeof plan / sizeof *plan; at++)
        check(stow_set_domain_cap(context, plan[at].domain, plan[at].cap));

    stow_image target;
    check(stow_target_create(
        context, &(stow_image_desc){VK_FORMAT_R8G8B8A8_SRGB, .width = 3840, .height = 2160},
        &target));
    stow_stats stats;
    while (streamer.loaded < TEXTURES) {
        run_frame(&streamer);
        stow_get_stats(context, &stats);
        for (size_t at = 0; at < sizeof plan / sizeof *plan; at++)
            expect(stats.domains[plan[at].domain].held <= plan[at].cap, "every cap to hold");
    }
    printf("%u textures loaded, %u evicted, %u MiB held for the rest\n", streamer.loaded,
           streamer.evicted, (unsigned)(stats.domains[STOW_DOMAIN_TEXTURE].held >> 20));
    expect(streamer.evicted >= TEXTURES / 3 && streamer.evicted <= TEXTURES / 2,
           "about a third to be evicted");

    while (streamer.evicted < streamer.loaded)
        check(stow_image_destroy(context, streamer.textures[streamer.evicted++]));
    check(stow_image_destroy(context, target));
    stow_destroy(context);
    close_device(&gpu);
    return EXIT_SUCCESS;
}
