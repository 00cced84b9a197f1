#include "masks.h"

#include "base/bits.h"

bool stw_masks_are_valid(const stw_masks *masks)
{
    uint64_t all = 0;
    for (int c = 0; c < 4; c++) {
        const uint64_t mask = masks->channel[c];
        const uint64_t top = mask ? mask >> stw_lowest_bit(mask) : 0;
        if (top > UINT8_MAX || !stw_is_power_of_two(top + 1))
            return false;
        all |= mask;
    }
    return all && masks->size <= 4 && !(all >> 8 * masks->size);
}

void stw_masks_unpack(const stw_masks *masks, const uint8_t *from, size_t count, uint8_t *to)
{
    uint32_t shift[4];
    uint32_t top[4];
    /* 16.16 fixed point, which rounds every value of up to 8 bits as a division would. */
    uint32_t scale[4];
    uint32_t bias[4];
    for (int c = 0; c < 4; c++) {
        const uint32_t mask = masks->channel[c];
        shift[c] = mask ? stw_lowest_bit(mask) : 0;
        top[c] = mask >> shift[c];
        scale[c] = top[c] ? (255U << 16) / top[c] : 0;
        bias[c] = c == 3 && !mask ? 255U << 16 : 1U << 15;
    }
    const uint32_t size = masks->size;
    for (size_t i = 0; i < count; i++) {
        uint32_t texel = 0;
        for (uint32_t byte = 0; byte < size; byte++)
            texel |= (uint32_t)*from++ << 8 * byte;
        for (int c = 0; c < 4; c++)
            *to++ = (uint8_t)(((texel >> shift[c] & top[c]) * scale[c] + bias[c]) >> 16);
    }
}
