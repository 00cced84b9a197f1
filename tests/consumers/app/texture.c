/* Decodes a TGA file of one pixel. */
#include "device.h"

#include <stowage/texture_file.h>
#include <string.h>

int main(void)
{
    static const uint8_t tga[] = {[2] = 2, [12] = 1, [14] = 1, [16] = 24, [18] = 30, 20, 10};
    static const uint8_t rgba[] = {10, 20, 30, 255};
    const stow_texture_file_desc desc = {.bytes = tga, .size = sizeof tga};
    stow_texture_file *file;
    CHECK(stow_texture_file_load(&desc, &file) == STOW_OK);
    CHECK(file->size == sizeof rgba && memcmp(file->data, rgba, sizeof rgba) == 0);
    stow_texture_file_destroy(file);
    return 0;
}
