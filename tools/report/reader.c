#include "report/reader.h"

#include "base/file.h"
#include "base/utf8.h"
#include "report/formats.h"

#include <string.h>

static const stow_host heap = {0};

/* JSON on its way to Jansson, which takes only UTF-8 and has no limits but a deep one on nesting.
 */
typedef struct source_text {
    const uint8_t *at;
    const uint8_t *end;
    /* 1, or 2 for UTF-16; and which byte of a unit is the high one. */
    size_t unit;
    size_t high_byte;
} source_text;

/* A byte-order mark, or else the zero byte of a first character in ASCII, tells of UTF-16. */
static source_text open_text(const uint8_t *bytes, size_t size)
{
    source_text text = {bytes, bytes + size, 1, 0};
    if (size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0) {
        text.at += 3;
    } else if (size >= 2) {
        const bool marked = memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0;
        if (marked || !bytes[0] != !bytes[1])
            text = (source_text){bytes + (marked ? 2 : 0), bytes + size - size % 2, 2,
                                 marked ? bytes[0] == 0xff : !bytes[1]};
    }
    /* Programs often write the string with its terminator. */
    while (text.end > text.at && !text.end[-1] && !*(text.end - text.unit))
        text.end -= text.unit;
    return text;
}

static uint32_t unit_at(const source_text *text, const uint8_t *at)
{
    return text->unit == 1 ? *at : (uint32_t)at[text->high_byte] << 8 | at[!text->high_byte];
}

static bool is_within_limits(const source_text *text, report_error *error)
{
    uint32_t depth = 0;
    uint32_t values = 0;
    int line = 1;
    bool quoted = false;
    bool escaped = false;
    for (const uint8_t *at = text->at; at < text->end; at += text->unit) {
        const uint32_t unit = unit_at(text, at);
        line += unit == '\n';
        if (quoted) {
            quoted = escaped || unit != '"';
            escaped = !escaped && unit == '\\';
            continue;
        }
        const bool opens = unit == '{' || unit == '[';
        quoted = unit == '"';
        depth += opens;
        depth -= depth && (unit == '}' || unit == ']');
        values += opens || unit == ',';
        if (depth > REPORT_MAX_DEPTH || values > REPORT_MAX_VALUES) {
            const bool deep = depth > REPORT_MAX_DEPTH;
            *error = (report_error){STOW_ERROR_OVER_LIMIT, line, ""};
            snprintf(error->cause, sizeof error->cause, "over the limit of %u %s",
                     deep ? REPORT_MAX_DEPTH : REPORT_MAX_VALUES,
                     deep ? "levels of nesting" : "JSON values");
            return false;
        }
    }
    return true;
}

/* Beyond ASCII, valid JSON has only the contents of strings. So a UTF-16 unit can go on as an
 * escape; and a stray byte, as VMA copies from a name in a code page, as the text \xNN. */
static size_t feed_jansson(void *buffer, size_t capacity, void *user)
{
    enum {
        LONGEST_PIECE = 8
    };
    source_text *text = user;
    char *output = buffer;
    size_t used = 0;
    while (text->at < text->end && capacity - used >= LONGEST_PIECE) {
        uint32_t unit = unit_at(text, text->at);
        size_t length = text->unit;
        if (unit < 0x80) {
            output[used++] = (char)unit;
        } else if (text->unit == 2) {
            used += (size_t)snprintf(output + used, LONGEST_PIECE, "\\u%04x", (unsigned)unit);
        } else {
            uint8_t ahead[5] = {0};
            memcpy(ahead, text->at, text->end - text->at < 4 ? (size_t)(text->end - text->at) : 4);
            const size_t whole = stw_utf8_decode(ahead, &unit);
            memcpy(output + used, ahead, whole);
            used += whole ? whole
                          : (size_t)snprintf(output + used, LONGEST_PIECE, "\\\\x%02x", ahead[0]);
            length = whole ? whole : 1;
        }
        text->at += length;
    }
    return used;
}

static json_t *parse(const void *bytes, size_t size, report_error *error)
{
    if (size > REPORT_MAX_BYTES) {
        *error = (report_error){STOW_ERROR_OVER_LIMIT, 0, ""};
        snprintf(error->cause, sizeof error->cause, "over the limit of %u bytes",
                 (unsigned)REPORT_MAX_BYTES);
        return NULL;
    }
    if (!size) {
        *error = (report_error){STOW_ERROR_BAD_DATA, 0, "the file is empty"};
        return NULL;
    }
    source_text text = open_text(bytes, size);
    if (!is_within_limits(&text, error))
        return NULL;
    json_error_t fault;
    json_t *root = json_load_callback(feed_jansson, &text, JSON_REJECT_DUPLICATES, &fault);
    if (root)
        return root;
    const enum json_error_code code = json_error_code(&fault);
    error->result =
        code == json_error_out_of_memory ? STOW_ERROR_OUT_OF_HOST_MEMORY : STOW_ERROR_BAD_DATA;
    error->line = fault.line > 0 ? fault.line : 0;
    snprintf(error->cause, sizeof error->cause, "%s: %s",
             code == json_error_premature_end_of_input ? "the JSON is cut short" : "not valid JSON",
             fault.text);
    return NULL;
}

json_t *report_read_bytes(const void *bytes, size_t size, report_error *error)
{
    *error = (report_error){0};
    json_t *root = parse(bytes, size, error);
    if (!root)
        return NULL;
    report_fields fields = {error, NULL, SIZE_MAX};
    json_t *snapshot = NULL;
    if (json_object_get(root, "stowage_snapshot"))
        snapshot = json_incref(root);
    else if (json_object_get(root, "General"))
        snapshot = report_convert_vma_dump(&fields, root);
    else if (json_object_get(root, "Total") && json_object_get(root, "Heap 0"))
        fields_fail(&fields, "the dump is of VMA 2; only those of VMA 3 can be read");
    else
        fields_fail(&fields, "neither a Stowage snapshot nor a VMA dump: it has no "
                             "\"stowage_snapshot\" and no \"General\"");
    json_decref(root);
    if (fields_ok(&fields))
        report_check_snapshot(&fields, snapshot);
    if (fields_ok(&fields))
        return snapshot;
    json_decref(snapshot);
    return NULL;
}

json_t *report_read_file(const char *path, report_error *error)
{
    stw_file_contents contents;
    stw_file_error failure;
    if (!stw_file_read(&heap, path, REPORT_MAX_BYTES, &contents, &failure)) {
        *error = (report_error){.result = STOW_ERROR_IO};
        snprintf(error->cause, sizeof error->cause, "%s", failure.message);
        return NULL;
    }
    json_t *snapshot = report_read_bytes(contents.bytes, contents.size, error);
    stw_file_release(&heap, &contents);
    return snapshot;
}
