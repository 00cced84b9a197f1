#include "debug/json_writer.h"

#include "base/bits.h"
#include "base/utf8.h"

#include <stdio.h>
#include <string.h>

static void flush(stw_json *json)
{
    json->failed = json->failed || !json->sink(json->user, json->buffer, json->used);
    json->used = 0;
}

/* For pieces shorter than the buffer. */
static void put(stw_json *json, const void *bytes, size_t size)
{
    if (size > sizeof json->buffer - json->used)
        flush(json);
    memcpy(json->buffer + json->used, bytes, size);
    json->used += size;
}

static void put_word(stw_json *json, const char *word)
{
    put(json, word, strlen(word));
}

/* The root's members and the items of its lists get a line each, which suits grep and diff. */
static void begin_value(stw_json *json, const char *key)
{
    if (json->needs_comma)
        put_word(json, ",");
    if (json->depth == 1 || (json->depth == 2 && !key))
        put_word(json, key ? "\n" : "\n ");
    json->needs_comma = true;
    if (key) {
        put_word(json, "\"");
        put_word(json, key);
        put_word(json, "\":");
    }
}

void stw_json_open(stw_json *json, const char *key, char bracket)
{
    begin_value(json, key);
    put(json, &bracket, 1);
    json->depth++;
    json->needs_comma = false;
}

void stw_json_close(stw_json *json, char bracket)
{
    put(json, &bracket, 1);
    json->depth--;
    json->needs_comma = true;
}

void stw_json_number(stw_json *json, const char *key, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    value = stw_min(value, INT64_MAX);
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    begin_value(json, key);
    put(json, digits + first, sizeof digits - first);
}

void stw_json_bool(stw_json *json, const char *key, bool value)
{
    begin_value(json, key);
    put_word(json, value ? "true" : "false");
}

/* Besides what JSON forbids: what could steer a terminal, end a script or a line, or reorder text.
 */
static bool needs_escape(uint32_t character)
{
    return character < ' ' || character == '<' || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void stw_json_text(stw_json *json, const char *key, const char *text)
{
    begin_value(json, key);
    put_word(json, "\"");
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        uint32_t character;
        const size_t length = stw_utf8_decode(at, &character);
        if (!length || needs_escape(character)) {
            char escape[16];
            snprintf(escape, sizeof escape, length ? "\\u%04x" : "\\\\x%02x", (unsigned)character);
            put_word(json, escape);
        } else {
            if (character == '"' || character == '\\')
                put_word(json, "\\");
            put(json, at, length);
        }
        at += length ? length : 1;
    }
    put_word(json, "\"");
}

bool stw_json_finish(stw_json *json)
{
    put_word(json, "\n");
    flush(json);
    return !json->failed;
}
