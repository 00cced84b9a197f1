/* Many small transfers of buffers at every alignment, beside a copy on the host. */
#ifndef TESTS_TRANSFER_PIECES_H
#define TESTS_TRANSFER_PIECES_H

#include "transfer/shorthand.h"

/* The next of a seeded series of numbers. */
uint32_t draw_below(uint64_t *seed, size_t bound);

/* Runs after open_transfers, and fails the test on any wrong byte. */
void run_pieces(uint64_t seed);
/* The same for patches of an image with this usage, which overlap at random. */
void run_patches(uint64_t seed, VkFormat format, uint32_t texel_size, VkImageUsageFlags usage);

#endif
