#include "soak/dice.h"

#include "base/compiler.h"
#include "base/hash.h"
#include "soak/options.h"

static STW_THREAD_LOCAL uint64_t state;
static uint8_t noise[LARGEST_ITEM + UINT16_MAX];

void make_noise(void)
{
    seed_dice(0, 0, 0);
    for (size_t at = 0; at < sizeof noise; at++)
        noise[at] = (uint8_t)below(256);
}

void seed_dice(uint32_t episode, uint32_t round, uint32_t thread)
{
    const uint64_t parts[] = {options.seed, episode, round, thread};
    state = stw_hash(parts, sizeof parts);
}

uint32_t below(uint32_t bound)
{
    state++;
    return (uint32_t)((stw_hash(&state, sizeof state) >> 32) * bound >> 32);
}

bool one_in(uint32_t times)
{
    return below(times) == 0;
}

uint32_t some_size(uint32_t bits)
{
    return 1 + below(1U << below(bits + 1));
}

const uint8_t *some_bytes(void)
{
    return noise + below(UINT16_MAX);
}
