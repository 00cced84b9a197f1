#ifndef STW_BASE_UTF8_H
#define STW_BASE_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* The length of the well-formed character that `text` starts with, or zero. The text must end in a
 * zero byte, which is never read past. */
static inline size_t stw_utf8_decode(const uint8_t *text, uint32_t *character)
{
    *character = text[0];
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc2 || text[0] > 0xf4)
        return 0;
    const size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    uint32_t value = text[0] & (0x7fU >> length);
    for (size_t at = 1; at < length; at++) {
        if ((text[at] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text[at] & 0x3fU);
    }
    const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *character = value;
    return length;
}

#endif
