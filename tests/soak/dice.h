/* Each thread's seeded random sequence. */
#ifndef TESTS_SOAK_DICE_H
#define TESTS_SOAK_DICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* Of any resource, in bytes. */
    LARGEST_ITEM = 512 * 1024
};

/* Once, before any other thread starts. */
void make_noise(void);
/* The sequence is a function of the run's seed and these three. */
void seed_dice(uint32_t episode, uint32_t round, uint32_t thread);

uint32_t below(uint32_t bound);
bool one_in(uint32_t times);
/* From 1 to 2^bits, with every doubling equally likely. */
uint32_t some_size(uint32_t bits);
/* LARGEST_ITEM random bytes, which never change. */
const uint8_t *some_bytes(void);

#endif
