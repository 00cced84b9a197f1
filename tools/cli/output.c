#include "cli/output.h"

#include "base/bits.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/terminal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define PROGRESS_INTERVAL_NS (100 * STW_NS_PER_MS)

void cli_error(const char *format, ...)
{
    char message[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fputs("stowage: ", stderr);
    cli_print_text(stderr, message);
    fputc('\n', stderr);
}

void cli_need_memory(bool succeeded)
{
    if (succeeded)
        return;
    fputs("stowage: out of host memory\n", stderr);
    exit(CLI_FAILED);
}

void *cli_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    cli_need_memory(memory != NULL);
    return memory;
}

json_t *cli_json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *escaped = malloc(strlen(text) * 4 + 1);
    if (!escaped)
        return NULL;
    size_t length = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        length += (size_t)snprintf(escaped + length, 5, *at < 0x80 ? "%c" : "\\x%02x", *at);
    string = json_stringn(escaped, length);
    free(escaped);
    return string;
}

int cli_print_text(FILE *stream, const char *text)
{
    json_t *utf8 = cli_json_text(text);
    cli_need_memory(utf8 != NULL);
    int characters = 0;
    for (const unsigned char *at = (const unsigned char *)json_string_value(utf8); *at; at++) {
        /* U+0080 to U+009F are controls too. */
        const bool high_control = at[0] == 0xc2 && at[1] < 0xa0;
        at += high_control;
        if (high_control || *at < ' ' || *at == 0x7f) {
            characters += fprintf(stream, "\\x%02x", *at);
        } else {
            fputc(*at, stream);
            characters += (*at & 0xc0) != 0x80;
        }
    }
    json_decref(utf8);
    return characters;
}

void cli_json_set(json_t *object, const char *key, json_t *value)
{
    cli_need_memory(json_object_set_new(object, key, value) == 0);
}

void cli_json_set_integer(json_t *object, const char *key, uint64_t value)
{
    cli_json_set(object, key, json_integer((json_int_t)stw_min(value, INT64_MAX)));
}

void cli_json_append(json_t *array, json_t *value)
{
    cli_need_memory(json_array_append_new(array, value) == 0);
}

uint64_t cli_json_integer(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

const char *cli_json_string(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

void cli_json_print(json_t *object)
{
    /* A failed write is reported once, as the program ends. */
    cli_need_memory(json_dumpf(object, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII) == 0 ||
                    ferror(stdout));
    putchar('\n');
    json_decref(object);
}

static cli_size_text signed_size(const char *sign, uint64_t bytes)
{
    static const struct {
        uint32_t shift;
        const char *name;
    } units[] = {{40, "TiB"}, {20, "MiB"}, {10, "KiB"}};
    cli_size_text size;
    for (size_t at = 0; at < STW_COUNT_OF(units); at++) {
        const uint64_t unit = UINT64_C(1) << units[at].shift;
        if (bytes < unit)
            continue;
        /* A half rounds up, as in JavaScript; printf would round it to even. */
        const uint64_t tenths = bytes / unit * 10 + (bytes % unit * 10 + unit / 2) / unit;
        snprintf(size.text, sizeof size.text, "%s%" PRIu32 ".%" PRIu32 " %s", sign,
                 (uint32_t)(tenths / 10), (uint32_t)(tenths % 10), units[at].name);
        return size;
    }
    snprintf(size.text, sizeof size.text, "%s%" PRIu32 " B", sign, (uint32_t)bytes);
    return size;
}

cli_size_text cli_size(uint64_t bytes)
{
    return signed_size("", bytes);
}

cli_size_text cli_size_change(uint64_t from, uint64_t to)
{
    if (to < from)
        return signed_size("-", from - to);
    return signed_size(to > from ? "+" : "", to - from);
}

cli_progress cli_progress_begin(void)
{
    return (cli_progress){.on_terminal = stw_is_terminal(stderr),
                          .next_update_ns = stw_now_ns() + PROGRESS_INTERVAL_NS};
}

bool cli_progress_due(const cli_progress *progress)
{
    return progress->on_terminal && stw_now_ns() >= progress->next_update_ns;
}

void cli_progress_show(cli_progress *progress, const char *format, ...)
{
    char line[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    progress->width = fprintf(stderr, "\r%-*s", progress->width, line) - 1;
    progress->next_update_ns = stw_now_ns() + PROGRESS_INTERVAL_NS;
}

void cli_progress_end(cli_progress *progress)
{
    if (progress->width > 0)
        fprintf(stderr, "\r%*s\r", progress->width, "");
    progress->width = 0;
}
