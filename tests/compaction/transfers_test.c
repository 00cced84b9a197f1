/* Random transfers against a plain model, while resources are moved, resized and restreamed under
 * open frames, and while unflushed transfers are pruned. Each frame keeps the handles that it
 * looked up, and when it is submitted the device must have every write so far in those. */
#include "support/program.h"

enum {
    BUFFERS = 4,
    TEXTURES = 4,
    /* The two after the textures are a target, and an image of the caller's own. */
    TARGET = BUFFERS + TEXTURES,
    FOREIGN,
    SUBJECTS,
    SIDE = 16,
    MIPS = 4,
    BUFFER_SIZE = SIDE * SIDE * TEXEL,
    /* Writes start and end at few places, so that they often cover each other. */
    GRAIN = BUFFER_SIZE / 4,
    MOST_OPEN_FRAMES = 3,
    SEEDS = 8,
    /* Far fewer than the seeds give, and enough to show that they still reach moves. */
    MOVES_WANTED = 40
};

/* A buffer is modelled as one mip. Mips are numbered within the whole chain. */
typedef struct subject {
    /* Changes with the contents' identity: on creation and on a resize. */
    uint32_t serial;
    stow_buffer buffer;
    stow_image image;
    uint32_t side;
    uint32_t first_mip;
    uint32_t end_mip;
    VkImageLayout layout;
    bool known[MIPS];
    uint8_t bytes[MIPS][BUFFER_SIZE];
} subject;

/* The handles of a subject at some moment, with what they must hold by now. */
typedef struct sight {
    subject expected;
    VkDescriptorBufferInfo range;
    VkImage handle;
} sight;

typedef struct open_frame {
    stow_frame frame;
    bool has_looked[SUBJECTS];
    sight sights[SUBJECTS];
} open_frame;

static uint64_t dice;
static uint32_t last_serial;
static subject subjects[SUBJECTS];
static own_image foreign;
static open_frame frames[MOST_OPEN_FRAMES];
static uint32_t open_frames;
static uint32_t prunings;

static struct {
    stow_reservation reservation;
    uint32_t index;
    uint32_t mip;
    uint8_t bytes[BUFFER_SIZE];
} reserved;

static struct {
    stow_readback readback;
    uint32_t index;
    uint32_t mip;
    subject expected;
} asked;

static uint32_t below(uint32_t bound)
{
    return (uint32_t)random_below(&dice, bound);
}

static size_t mip_size(const subject *s, uint32_t mip)
{
    return chain_size(s->side >> mip, 1);
}

static uint32_t some_mip(const subject *s)
{
    return s->first_mip + below(s->end_mip - s->first_mip);
}

static stow_image_region region_of(const subject *s, uint32_t mip, uint32_t count)
{
    stow_image_region region = {
        .image = s->image, .first_mip = mip - s->first_mip, .mip_count = count};
    if (s == &subjects[FOREIGN]) {
        region.foreign = foreign.foreign;
        region.before.layout = s->layout;
    }
    return region;
}

/* Gives these mips new bytes in the model, and returns them packed. */
static stow_upload_desc invent_mips(subject *s, uint32_t first, uint32_t end)
{
    static uint8_t packed[MIPS * BUFFER_SIZE];
    size_t size = 0;
    for (uint32_t mip = first; mip < end; size += mip_size(s, mip++)) {
        fill_randomly(s->bytes[mip], mip_size(s, mip), random_next(&dice));
        memcpy(packed + size, s->bytes[mip], mip_size(s, mip));
        s->known[mip] = true;
    }
    return (stow_upload_desc){.data = packed, .size = size};
}

static void create(uint32_t index)
{
    subject *s = &subjects[index];
    const bool is_chain = index >= BUFFERS && index != TARGET;
    *s = (subject){.serial = ++last_serial,
                   .side = SIDE,
                   .end_mip = is_chain ? MIPS : 1,
                   .layout = LAYOUT(SHADER_READ_ONLY_OPTIMAL)};
    const stow_upload_desc data = invent_mips(s, 0, s->end_mip);
    const stow_buffer_desc desc = {.size = BUFFER_SIZE,
                                   .alignment = QUARTER,
                                   .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
                                   .data = data.data};
    add_ballast(index >= BUFFERS, index % 2);
    if (index < BUFFERS) {
        assert_ok((index % 2 ? stow_slice_create : stow_buffer_create)(context, &desc, &s->buffer));
    } else if (index < TARGET) {
        s->image = make_texture(SIDE, MIPS, data.data);
    } else if (index == TARGET) {
        const stow_image_desc target = {RGBA, SIDE, SIDE, .layout = s->layout};
        assert_ok(stow_target_create(context, &target, &s->image));
        s->known[0] = false;
    } else {
        foreign = make_own_image((VkExtent3D){SIDE, SIDE, 1}, MIPS);
        const stow_image_region whole = {.foreign = foreign.foreign};
        assert_ok(stow_upload_image(context, &whole, &data, NULL));
    }
}

static void destroy(uint32_t index)
{
    assert_ok(stow_buffer_destroy(context, subjects[index].buffer));
    assert_ok(stow_image_destroy(context, subjects[index].image));
    if (index == FOREIGN)
        destroy_own_image(&foreign);
}

/* ---- What earlier handles must hold ---- */

/* Earlier handles get every write to the mips that they still share with the subject. */
static void follow(subject *earlier, const subject *now)
{
    if (earlier->serial != now->serial)
        return;
    earlier->layout = now->layout;
    for (uint32_t mip = now->first_mip; mip < now->end_mip; mip++)
        memcpy(earlier->bytes[mip], now->bytes[mip], mip_size(now, mip));
}

static void follow_everywhere(uint32_t index)
{
    for (uint32_t at = 0; at < open_frames; at++)
        follow(&frames[at].sights[index].expected, &subjects[index]);
    if (asked.index == index)
        follow(&asked.expected, &subjects[index]);
}

/* Mips that are streamed in go to the new image alone, and so do mips that are made from one which
 * an earlier image lacks. This forgets them in each earlier image that starts at `from` or later.
 */
static void disown_mips(uint32_t index, uint32_t first, uint32_t end, uint32_t from)
{
    for (uint32_t mip = first; mip < end; mip++) {
        for (uint32_t at = 0; at < open_frames; at++) {
            subject *earlier = &frames[at].sights[index].expected;
            earlier->known[mip] &= earlier->first_mip < from;
        }
        if (asked.index == index)
            asked.expected.known[mip] &= asked.expected.first_mip < from;
    }
}

static sight look_at(uint32_t index)
{
    sight seen = {.expected = subjects[index], .handle = foreign.foreign.handle};
    if (index < BUFFERS)
        seen.range = buffer_info(subjects[index].buffer).descriptor;
    else if (index != FOREIGN)
        seen.handle = image_info(subjects[index].image).handle;
    return seen;
}

static void record_sight(VkCommandBuffer commands, const sight *seen)
{
    stow_sim_use use = {.image = seen->handle, .layout = seen->expected.layout};
    if (seen->range.buffer)
        use = (stow_sim_use){
            .buffer = seen->range.buffer, .offset = seen->range.offset, .size = seen->range.range};
    stow_sim_cmd_use(commands, &use);
}

static void check_sight(const sight *seen)
{
    const subject *s = &seen->expected;
    for (uint32_t mip = s->first_mip; mip < s->end_mip; mip++) {
        if (seen->range.buffer)
            assert_device_has(seen->range, s->bytes[0]);
        else if (s->known[mip])
            assert_mip_has(seen->handle, mip - s->first_mip, s->bytes[mip], mip_size(s, mip));
    }
}

/* ---- Steps ---- */

static void write_buffer(subject *s)
{
    const size_t offset = (size_t)GRAIN * below(3);
    const size_t size = (size_t)GRAIN * (1 + below(2));
    uint8_t *bytes = s->bytes[0] + offset;
    fill_randomly(bytes, size, random_next(&dice));
    if (below(3)) {
        upload_bytes(s->buffer, offset, bytes, size);
        return;
    }
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    for (size_t at = 0; at < size; at += sizeof word)
        memcpy(bytes + at, &word, sizeof word);
    const stow_buffer_region region = {.buffer = s->buffer, .offset = offset, .size = size};
    assert_ok(stow_clear_buffer(context, &region, word, NULL));
}

/* The upper or the lower half of a mip. */
static void upload_rows(subject *s, uint32_t mip)
{
    const uint32_t half = below(2);
    const uint32_t rows = (s->side >> mip) / 2;
    const size_t size = mip_size(s, mip) / 2;
    uint8_t *bytes = s->bytes[mip] + half * size;
    fill_randomly(bytes, size, random_next(&dice));
    stow_image_region region = region_of(s, mip, 1);
    region.offset.y = (int32_t)(half * rows);
    region.extent.height = rows;
    assert_ok(stow_upload_image(context, &region, &(stow_upload_desc){bytes, .size = size}, NULL));
}

/* Mips that are made from one colour have that colour, however the device filters. */
static void clear_mips(uint32_t index, uint32_t first, uint32_t end)
{
    subject *s = &subjects[index];
    uint8_t texel[TEXEL];
    fill_randomly(texel, sizeof texel, random_next(&dice));
    VkClearValue value;
    for (size_t at = 0; at < TEXEL; at++)
        value.color.float32[at] = (float)texel[at] / UINT8_MAX;
    const bool generates = end - first > 1 && below(2);
    stow_image_region region = region_of(s, first, generates ? 1 : end - first);
    assert_ok(stow_clear_image(context, &region, &value, NULL));
    region.mip_count = end - first;
    if (generates) {
        assert_ok(stow_generate_mips(context, &region, NULL));
        disown_mips(index, first, end, first + 1);
    }
    for (uint32_t mip = first; mip < end; mip++) {
        for (size_t at = 0; at < mip_size(s, mip); at += TEXEL)
            memcpy(s->bytes[mip] + at, texel, TEXEL);
        s->known[mip] = true;
    }
}

static void write_to(uint32_t index)
{
    subject *s = &subjects[index];
    const uint32_t first = some_mip(s);
    const uint32_t end = below(2) ? first + 1 : s->end_mip;
    const stow_image_region region = region_of(s, first, end - first);
    if (index < BUFFERS) {
        write_buffer(s);
    } else if (below(3) == 0) {
        upload_rows(s, first);
    } else if (below(2)) {
        clear_mips(index, first, end);
    } else {
        const stow_upload_desc data = invent_mips(s, first, end);
        assert_ok(stow_upload_image(context, &region, &data, NULL));
    }
}

static void change_layout(uint32_t index)
{
    subject *s = &subjects[index];
    if (index < BUFFERS)
        return;
    stow_image_region whole = region_of(s, s->first_mip, 0);
    s->layout = below(2) ? LAYOUT(GENERAL) : LAYOUT(SHADER_READ_ONLY_OPTIMAL);
    whole.after.layout = s->layout;
    assert_ok(stow_transition_image(context, &whole, NULL));
}

static void reshape(uint32_t index)
{
    subject *s = &subjects[index];
    if (index == TARGET && !(reserved.reservation.id && reserved.index == index)) {
        s->serial = ++last_serial;
        s->side = SIDE >> below(3);
        s->known[0] = false;
        assert_ok(stow_image_resize(context, s->image, s->side, s->side));
    } else if (index >= BUFFERS && index < TARGET) {
        const uint32_t first = below(MIPS);
        const stow_upload_desc top = invent_mips(s, first, s->first_mip);
        assert_ok(stow_texture_set_first_mip(context, s->image, first, top.size ? &top : NULL));
        disown_mips(index, first, s->first_mip, 0);
        s->first_mip = first;
    }
}

static void renew(uint32_t index)
{
    if (reserved.reservation.id && reserved.index == index) {
        assert_ok(stow_reservation_cancel(context, &reserved.reservation));
        reserved.reservation.id = 0;
    }
    destroy(index);
    create(index);
    remove_ballast();
}

/* A write to a mip that has been dropped meanwhile went with it. */
static void commit_reservation(void)
{
    subject *s = &subjects[reserved.index];
    assert_ok(stow_reservation_commit(context, &reserved.reservation, NULL));
    reserved.reservation.id = 0;
    if (reserved.mip < s->first_mip)
        return;
    memcpy(s->bytes[reserved.mip], reserved.bytes, mip_size(s, reserved.mip));
    s->known[reserved.mip] = true;
    follow_everywhere(reserved.index);
}

/* The caller's own image is left out, since it would have to keep its layout meanwhile. */
static void reserve_or_commit(uint32_t index)
{
    const subject *s = &subjects[index];
    if (reserved.reservation.id) {
        commit_reservation();
        return;
    }
    if (index == FOREIGN)
        return;
    reserved.index = index;
    reserved.mip = some_mip(s);
    const stow_image_region image = region_of(s, reserved.mip, 1);
    const stow_buffer_region buffer = {.buffer = s->buffer};
    assert_ok(index < BUFFERS ? stow_reserve_buffer(context, &buffer, 0, &reserved.reservation)
                              : stow_reserve_image(context, &image, 0, &reserved.reservation));
    fill_randomly(reserved.bytes, reserved.reservation.size, random_next(&dice));
    memcpy(reserved.reservation.data, reserved.bytes, reserved.reservation.size);
}

static void read_back(uint32_t index)
{
    const subject *s = &subjects[index];
    if (index == FOREIGN)
        return;
    assert_ok(stow_readback_release(context, asked.readback));
    asked.index = index;
    asked.mip = some_mip(s);
    asked.expected = *s;
    const stow_image_region image = region_of(s, asked.mip, 1);
    const stow_buffer_region buffer = {.buffer = s->buffer};
    assert_ok(index < BUFFERS ? stow_readback_buffer(context, &buffer, &asked.readback)
                              : stow_readback_image(context, &image, &asked.readback));
}

static void check_readback(void)
{
    const subject *s = &asked.expected;
    if (asked.readback.id && s->known[asked.mip])
        assert_read_back(asked.readback, s->bytes[asked.mip], mip_size(s, asked.mip));
    else
        assert_ok(stow_readback_release(context, asked.readback));
    asked.readback.id = 0;
}

/* The newest frame records a draw. */
static void draw(uint32_t index)
{
    if (!open_frames || frames[open_frames - 1].has_looked[index])
        return;
    frames[open_frames - 1].has_looked[index] = true;
    frames[open_frames - 1].sights[index] = look_at(index);
}

static void compact(uint32_t unused)
{
    (void)unused;
    const stow_result result = stow_compact(context);
    assert_true(result == STOW_OK || result == STOW_TRY_AGAIN);
    if (asked.readback.id && stow_point_reached(context, asked.readback.ticket))
        check_readback();
}

static void collect(uint32_t unused)
{
    (void)unused;
    stow_collect(context);
    const VkDeviceSize staged = activity().ring_used;
    stow_collect_idle(context);
    prunings += activity().ring_used < staged;
}

static void cancel_a_flush(uint32_t unused)
{
    (void)unused;
    stow_flushed flushed;
    if (graphics.how > BY_COUNTER)
        return;
    const stow_point next = {graphics.last.timeline, graphics.last.value + 1};
    assert_ok(stow_flush(context, next, &flushed));
    assert_ok(stow_flush_cancel(context));
}

static void take_step(void)
{
    static const struct {
        void (*take)(uint32_t index);
        uint32_t weight;
    } steps[] = {{write_to, 60}, {draw, 14},         {change_layout, 6}, {reshape, 6},
                 {renew, 2},     {read_back, 2},     {compact, 2},       {reserve_or_commit, 3},
                 {collect, 4},   {cancel_a_flush, 1}};
    const uint32_t index = below(SUBJECTS);
    uint32_t roll = below(100);
    size_t at = 0;
    for (; roll >= steps[at].weight; at++)
        roll -= steps[at].weight;
    steps[at].take(index);
    follow_everywhere(index);
}

/* ---- Frames ---- */

static void end_oldest_frame(bool submits)
{
    const open_frame *oldest = &frames[0];
    if (submits) {
        const VkCommandBuffer commands = queue_record(&graphics);
        for (uint32_t index = 0; index < SUBJECTS; index++)
            if (oldest->has_looked[index])
                record_sight(commands, &oldest->sights[index]);
        queue_wait(&graphics, queue_submit(&graphics, commands));
        for (uint32_t index = 0; index < SUBJECTS; index++)
            if (oldest->has_looked[index])
                check_sight(&oldest->sights[index]);
        check_readback();
    }
    assert_ok((submits ? stow_frame_end : stow_frame_abandon)(context, oldest->frame));
    memmove(frames, frames + 1, --open_frames * sizeof *frames);
    assert_no_violations();
}

static void check_everything(void)
{
    flush_and_wait();
    check_readback();
    for (uint32_t index = 0; index < SUBJECTS; index++) {
        const sight seen = look_at(index);
        check_sight(&seen);
        if (index >= BUFFERS)
            assert_int_equal(layout_on_device(seen.handle), subjects[index].layout);
    }
}

/* One frame in `submit_odds` is submitted, and the rest are abandoned. */
static void run_model(uint64_t seed, uint32_t most_open, uint32_t submit_odds)
{
    const bool has_queue = seed % 2;
    dice = seed;
    open_frames = 0;
    prepare_sim(SIM(.tuning = {SMALL_BLOCKS, .staging_size = STOW_MIB(1)}),
                has_queue ? BY_OWN_SEMAPHORE : BY_SEMAPHORE);
    rig.desc.queue = has_queue ? rig.queue : VK_NULL_HANDLE;
    allow_moves();
    start_sim();
    for (uint32_t index = 0; index < SUBJECTS; index++)
        create(index);
    remove_ballast();
    for (uint32_t round = 0; round < 120; round++) {
        if (most_open)
            frames[open_frames++] = (open_frame){.frame = begin_frame()};
        for (uint32_t left = below(40); left; left--)
            take_step();
        const bool submits = below(submit_odds) == 0;
        if (most_open && open_frames == most_open)
            end_oldest_frame(submits);
        if (submits && below(4) == 0)
            check_everything();
    }
    while (open_frames)
        end_oldest_frame(true);
    if (reserved.reservation.id)
        commit_reservation();
    check_everything();
    for (uint32_t index = 0; index < SUBJECTS; index++)
        destroy(index);
    close_sim();
}

static void run_seeds(uint32_t most_open, uint32_t submit_odds)
{
    const uint64_t first = 1000 * (uint64_t)submit_odds + 100 * (uint64_t)most_open;
    uint32_t moves = 0;
    for (uint64_t seed = first; seed < first + SEEDS; seed++) {
        run_model(seed, most_open, submit_odds);
        moves += moves_heard;
    }
    assert_true(moves >= MOVES_WANTED);
}

static void every_open_frame_sees_every_write(void **state)
{
    (void)state;
    for (uint32_t most_open = 1; most_open <= MOST_OPEN_FRAMES; most_open++)
        run_seeds(most_open, 1);
}

static void pruning_changes_no_byte(void **state)
{
    (void)state;
    for (uint32_t most_open = 0; most_open < MOST_OPEN_FRAMES; most_open++) {
        prunings = 0;
        run_seeds(most_open, 8);
        assert_true(prunings > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_open_frame_sees_every_write),
        cmocka_unit_test(pruning_changes_no_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
