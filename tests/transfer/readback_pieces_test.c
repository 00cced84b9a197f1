/* Readbacks in pieces on the simulated device. */
#include "base/bits.h"
#include "support/program.h"

enum {
    LARGEST = 8192,
    SIDE = 16
};

static uint8_t noise[LARGEST];

/* Reads all pieces, with a failure of host memory at some. Returns how many there were. */
static uint32_t read_in_pieces(stow_readback_pieces pieces, const uint8_t *expected, size_t total)
{
    uint32_t count = 0;
    for (size_t done = 0;; count++) {
        test_host_fail_after(&rig.host, 1);
        const bool failed = stow_readback_next(context, &pieces) != STOW_OK;
        stw_store(&rig.host.failing_allocation, 0);
        if (failed)
            assert_ok(stow_readback_next(context, &pieces));
        assert_int_equal(pieces.offset, done);
        assert_int_equal(pieces.total, total);
        if (!pieces.piece.id)
            return count;
        flush_and_wait();
        const void *data;
        size_t size;
        assert_ok(stow_readback_get_data(context, pieces.piece, &data, &size));
        assert_int_equal(size, pieces.size);
        if (expected)
            assert_memory_equal(data, expected + done, size);
        done += size;
    }
}

static void pieces_add_up_to_the_region(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_buffer buffer;
    assert_ok(
        stow_slice_create(context, &(stow_buffer_desc){.size = LARGEST, .data = noise}, &buffer));
    const stow_readback_pieces of_buffer = {.buffer = {.buffer = buffer, .offset = 3},
                                            .piece_size = 1000};
    assert_int_equal(read_in_pieces(of_buffer, noise + 3, LARGEST - 3), 9);
    assert_ok(stow_buffer_destroy(context, buffer));
    for (uint32_t is_volume = 0; is_volume < 2; is_volume++) {
        const stow_texture_desc desc = {.image = {RGBA, SIDE, SIDE, .depth = is_volume ? 5 : 1,
                                                  .layer_count = is_volume ? 1 : 5},
                                        .data = noise,
                                        .size = 5 * chain_size(SIDE, 1)};
        stow_readback_pieces pieces = {0};
        assert_ok(stow_texture_create(context, &desc, &pieces.image.image));
        /* Less than a row, some rows, and two layers or slices. */
        const uint32_t sizes[][2] = {{1, 5 * SIDE}, {400, 5 * 3}, {2100, 3}};
        for (size_t at = 0; at < STW_COUNT_OF(sizes); at++) {
            pieces.piece_size = sizes[at][0];
            assert_int_equal(read_in_pieces(pieces, noise, desc.size), sizes[at][1]);
        }
        assert_ok(stow_image_destroy(context, pieces.image.image));
    }
    close_sim();
}

static void three_gibibytes_come_back_through_little_memory(void **state)
{
    (void)state;
    if (sizeof(size_t) < sizeof(uint64_t))
        skip();
    open_sim(SIM(.skip_contents = true), BY_OWN_SEMAPHORE);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_READBACK, STOW_MIB(48)));
    const stow_buffer buffer = make_buffer(STOW_GIB(3));
    assert_int_equal(
        read_in_pieces((stow_readback_pieces){.buffer.buffer = buffer}, NULL, (size_t)STOW_GIB(3)),
        192);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

int main(void)
{
    fill_randomly(noise, sizeof noise, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_add_up_to_the_region),
        cmocka_unit_test(three_gibibytes_come_back_through_little_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
