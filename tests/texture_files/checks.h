/* Loads samples and checks what comes out. */
#ifndef TESTS_TEXTURE_FILES_CHECKS_H
#define TESTS_TEXTURE_FILES_CHECKS_H

#include "samples.h"
#include "support/test.h"
#include "support/test_host.h"

#include <string.h>

#define AS_COLOR ((stow_texture_file_desc){0})
#define AS_DATA ((stow_texture_file_desc){.linear = true})

/* Loads from a buffer of exactly the sample's size, under the name "sample.bin". */
stow_result try_load(test_host *host, const sample *file, stow_texture_file_desc desc,
                     stow_texture_file **loaded);

/* Asserts success. The result lasts until the next call, or until forget_loaded. */
const stow_texture_file *load(const sample *file, stow_texture_file_desc desc);
/* A cmocka teardown, which also fails on a leak. */
int forget_loaded(void **state);

/* Also asserts that there is one message, that it names the file, and that nothing leaks. */
void assert_refused(const sample *file, stow_result expected, const char *cause);

/* `swizzle` is four letters, such as "rrr1". */
void assert_format(const stow_texture_file *file, VkFormat format, const char *swizzle);

#define assert_shape(file, ...)                                                                    \
    assert_memory_equal(((uint32_t[]){(file)->width, (file)->height, (file)->depth,                \
                                      (file)->layer_count, (file)->mip_count}),                    \
                        ((uint32_t[]){__VA_ARGS__}), 5 * sizeof(uint32_t))

#define assert_data(file, expected, expected_size)                                                 \
    do {                                                                                           \
        const stow_texture_file *checked = (file);                                                 \
        assert_int_equal(checked->size, expected_size);                                            \
        assert_memory_equal(checked->data, expected, expected_size);                               \
    } while (0)

#define assert_texels(file, type, ...)                                                             \
    assert_data(file, ((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__}))

#endif
