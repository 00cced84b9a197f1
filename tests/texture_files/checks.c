#include "checks.h"

static test_host loading_host;
static stow_texture_file *last_loaded;

stow_result try_load(test_host *host, const sample *file, stow_texture_file_desc desc,
                     stow_texture_file **loaded)
{
    /* Misaligned, and with its end where the sanitiser watches. */
    uint8_t *copy = malloc(file->size + 1);
    assert_non_null(copy);
    desc.bytes = memcpy(copy + 1, file->bytes, file->size);
    desc.size = file->size;
    desc.path = "sample.bin";
    desc.host = host->host;
    const stow_result result = stow_texture_file_load(&desc, loaded);
    free(copy);
    return result;
}

int forget_loaded(void **state)
{
    (void)state;
    stow_texture_file_destroy(last_loaded);
    last_loaded = NULL;
    assert_int_equal(stw_load(&loading_host.bytes), 0);
    return 0;
}

const stow_texture_file *load(const sample *file, stow_texture_file_desc desc)
{
    forget_loaded(NULL);
    test_host_init(&loading_host);
    const stow_result result = try_load(&loading_host, file, desc, &last_loaded);
    assert_string_equal(loading_host.message, "");
    assert_ok(result);
    return last_loaded;
}

void assert_refused(const sample *file, stow_result expected, const char *cause)
{
    test_host host;
    test_host_init(&host);
    stow_texture_file *loaded;
    const stow_result result = try_load(&host, file, AS_COLOR, &loaded);
    assert_logged(&host, cause);
    assert_logged(&host, "\"sample.bin\"");
    assert_result(result, expected);
    assert_string_equal(stow_result_message(result), host.message);
    assert_null(loaded);
    assert_int_equal(stw_load(&host.errors), 1);
    assert_int_equal(stw_load(&host.bytes), 0);
}

void assert_format(const stow_texture_file *file, VkFormat format, const char *swizzle)
{
    const VkComponentMapping from = file->components;
    const char letters[] = {"r01rgba"[from.r], "g01rgba"[from.g], "b01rgba"[from.b],
                            "a01rgba"[from.a], '\0'};
    assert_int_equal(file->format, format);
    assert_string_equal(letters, swizzle);
}
