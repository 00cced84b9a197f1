#include "trace/trace.h"

#include "base/array.h"
#include "base/bits.h"
#include "base/map.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum {
    CHUNK_SIZE = 1 << 16,
    /* Bytes of a field that a message repeats. */
    LONGEST_QUOTE = 32
};

static const stow_host heap = {0};

struct trace_reader {
    FILE *file;
    /* May be NULL. */
    FILE *copy;
    unsigned char chunk[CHUNK_SIZE];
    size_t chunk_at;
    size_t chunk_size;
    uint64_t bytes_read;
    bool after_carriage_return;

    /* Trimmed, with each run of blanks as one space. */
    char line[TRACE_MAX_LINE + 1];
    char *unread;
    uint64_t line_number;
    bool has_header;
    uint32_t marks;

    stw_map slot_of_id;
    /* A live slot's size; in a free one, the next free slot plus one. */
    STW_ARRAY(uint64_t) slots;
    uint64_t first_free_plus_one;
    uint64_t live_bytes;

    trace_recorded recorded;
    stw_map size_of_memory;
    uint64_t charge_step;

    stow_result failure;
    char quote[LONGEST_QUOTE * 4 + 4];
    char error[384];
};

/* Always false, so that a step can `return fail(...)`. */
STW_PRINTF(3, 4)
static bool fail(trace_reader *reader, stow_result result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->error, sizeof reader->error, format, arguments);
    va_end(arguments);
    reader->failure = result;
    return false;
}

#define malformed(reader, ...) fail(reader, STOW_ERROR_BAD_DATA, __VA_ARGS__)

static const char *quote(trace_reader *reader, const char *field)
{
    char *out = reader->quote;
    size_t at = 0;
    for (; field[at] && at < LONGEST_QUOTE; at++) {
        const unsigned char byte = (unsigned char)field[at];
        out += snprintf(out, 5, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
    snprintf(out, 4, "%s", field[at] ? "..." : "");
    return reader->quote;
}

static bool refill(trace_reader *reader)
{
    reader->chunk_at = 0;
    reader->chunk_size = fread(reader->chunk, 1, CHUNK_SIZE, reader->file);
    reader->bytes_read += reader->chunk_size;
    if (ferror(reader->file))
        return fail(reader, STOW_ERROR_IO, "cannot read: %s", strerror(errno));
    if (reader->copy &&
        (fwrite(reader->chunk, 1, reader->chunk_size, reader->copy) < reader->chunk_size ||
         fflush(reader->copy) != 0))
        return fail(reader, STOW_ERROR_IO, "cannot keep a temporary copy: %s", strerror(errno));
    return reader->chunk_size > 0;
}

static bool starts_with(const trace_reader *reader, const char *magic)
{
    return reader->chunk_size >= strlen(magic) && !memcmp(reader->chunk, magic, strlen(magic));
}

static bool check_encoding(trace_reader *reader)
{
    if (starts_with(reader, "\xff\xfe") || starts_with(reader, "\xfe\xff"))
        return malformed(reader, "the file is UTF-16 or UTF-32; save it as UTF-8");
    if (starts_with(reader, "\x1f\x8b"))
        return malformed(reader, "the file is compressed with gzip; unpack it first");
    if (starts_with(reader, "\xef\xbb\xbf"))
        reader->chunk_at = 3;
    return true;
}

/* The next byte, with CRLF and a lone CR as '\n'; EOF at the end and on failure. */
static int next_byte(trace_reader *reader)
{
    for (;;) {
        if (reader->chunk_at == reader->chunk_size) {
            const bool first = !reader->bytes_read;
            if (!refill(reader) || (first && !check_encoding(reader)))
                return EOF;
            continue;
        }
        const int byte = reader->chunk[reader->chunk_at++];
        const bool ends_pair = byte == '\n' && reader->after_carriage_return;
        reader->after_carriage_return = byte == '\r';
        if (!ends_pair)
            return byte == '\r' ? '\n' : byte;
    }
}

/* Of a long comment only the start is kept. False at the end and on failure. */
static bool read_line(trace_reader *reader)
{
    size_t length = 0;
    bool comment = false;
    bool blank_before = false;
    reader->line_number++;
    int byte;
    for (uint32_t raw = 0; (byte = next_byte(reader)) != EOF && byte != '\n'; raw++) {
        if (raw == TRACE_MAX_RAW_LINE)
            return fail(reader, STOW_ERROR_OVER_LIMIT,
                        "the line's blanks or comment are longer than %u bytes",
                        TRACE_MAX_RAW_LINE);
        if (!byte)
            return malformed(reader, "a zero byte; a trace is plain text in UTF-8");
        comment |= byte == '#' && !length;
        if (byte == ' ' || byte == '\t') {
            blank_before = length > 0;
            continue;
        }
        if (comment && length + 1 >= TRACE_MAX_LINE)
            continue;
        if (length + blank_before >= TRACE_MAX_LINE)
            return fail(reader, STOW_ERROR_OVER_LIMIT, "the line is longer than %u bytes",
                        TRACE_MAX_LINE);
        if (blank_before)
            reader->line[length++] = ' ';
        reader->line[length++] = (char)byte;
        blank_before = false;
    }
    reader->line[length] = '\0';
    reader->unread = reader->line;
    return !reader->failure && (length || byte != EOF);
}

/* Empty after the line's last field. */
static const char *next_field(trace_reader *reader)
{
    char *field = reader->unread;
    reader->unread += strcspn(field, " ");
    if (*reader->unread)
        *reader->unread++ = '\0';
    return field;
}

static bool is_word(const char *field, const char *lower_case)
{
    for (; *lower_case; field++, lower_case++)
        if (tolower((unsigned char)*field) != *lower_case)
            return false;
    return !*field;
}

static bool read_positive(trace_reader *reader, const char *what, uint64_t *value)
{
    const char *field = next_field(reader);
    if (!*field)
        return malformed(reader, "the %s is missing", what);
    *value = 0;
    for (const char *at = field; *at; at++) {
        if (*at < '0' || *at > '9')
            return malformed(reader, "the %s \"%s\" is not a positive integer in plain digits",
                             what, quote(reader, field));
        const uint64_t digit = (uint64_t)(*at - '0');
        if (*value > (UINT64_MAX - digit) / 10)
            return malformed(reader, "the %s %s overflows 64 bits", what, quote(reader, field));
        *value = *value * 10 + digit;
    }
    return *value || malformed(reader, "the %s is zero", what);
}

static bool read_end_of_line(trace_reader *reader)
{
    return !*reader->unread || malformed(reader, "unexpected \"%s\" at the end of the line",
                                         quote(reader, reader->unread));
}

static bool read_header(trace_reader *reader)
{
    uint64_t version = 0;
    if (!read_positive(reader, "version", &version) || !read_end_of_line(reader))
        return false;
    reader->has_header = true;
    return version == 1 ||
           malformed(reader, "this is a version %" PRIu64 " trace; only 1 is known", version);
}

static bool read_kind(trace_reader *reader, stow_tiling *tiling)
{
    const char *field = next_field(reader);
    *tiling = is_word(field, "image") ? STOW_TILING_OPTIMAL : STOW_TILING_LINEAR;
    return *tiling == STOW_TILING_OPTIMAL || is_word(field, "buffer") ||
           malformed(reader, "the kind \"%s\" is neither buffer nor image", quote(reader, field));
}

static bool read_domain(trace_reader *reader, stow_domain *domain)
{
    const char *field = next_field(reader);
    for (*domain = STOW_DOMAIN_GEOMETRY; *domain <= STOW_DOMAIN_READBACK; ++*domain)
        if (is_word(field, stow_domain_name(*domain)))
            return true;
    return malformed(reader,
                     "the domain \"%s\" is not geometry, texture, target, uniform, staging or "
                     "readback",
                     quote(reader, field));
}

static bool take_slot(trace_reader *reader, trace_event *event)
{
    if (stw_map_find(&reader->slot_of_id, event->id))
        return malformed(reader, "id %" PRIu64 " is repeated: it is still live", event->id);
    if (event->size > TRACE_MAX_BYTES - reader->live_bytes)
        return malformed(reader, "the sum of the live sizes overflows 63 bits");
    if (reader->slot_of_id.count == TRACE_MAX_LIVE)
        return fail(reader, STOW_ERROR_OVER_LIMIT, "more than %u allocations are live at once",
                    TRACE_MAX_LIVE);
    if (!reader->first_free_plus_one && stw_array_push(&heap, &reader->slots, 0))
        reader->first_free_plus_one = reader->slots.count;
    event->slot = (uint32_t)(reader->first_free_plus_one - 1);
    if (!reader->first_free_plus_one ||
        !stw_map_put(&reader->slot_of_id, &heap, event->id, event->slot))
        return fail(reader, STOW_ERROR_OUT_OF_HOST_MEMORY, "out of host memory");
    reader->first_free_plus_one = reader->slots.items[event->slot];
    reader->slots.items[event->slot] = event->size;
    reader->live_bytes += event->size;
    return true;
}

static bool read_alloc(trace_reader *reader, trace_event *event)
{
    event->type = TRACE_ALLOC;
    if (!read_positive(reader, "id", &event->id) || !read_positive(reader, "size", &event->size) ||
        !read_positive(reader, "alignment", &event->alignment) ||
        !read_kind(reader, &event->tiling) || !read_domain(reader, &event->domain) ||
        (*reader->unread && !read_positive(reader, "group", &event->group)) ||
        !read_end_of_line(reader))
        return false;
    if (!stw_is_power_of_two(event->alignment))
        return malformed(reader, "the alignment %" PRIu64 " is not a power of two",
                         event->alignment);
    if (!stw_range_fits(event->alignment - 1, event->size, TRACE_MAX_BYTES))
        return malformed(reader,
                         "the size %" PRIu64 " with alignment %" PRIu64 " overflows 63 bits",
                         event->size, event->alignment);
    return take_slot(reader, event);
}

static bool read_free(trace_reader *reader, trace_event *event)
{
    event->type = TRACE_FREE;
    if (!read_positive(reader, "id", &event->id) || !read_end_of_line(reader))
        return false;
    const uint64_t *slot = stw_map_find(&reader->slot_of_id, event->id);
    if (!slot)
        return malformed(reader, "id %" PRIu64 " is unknown: never allocated, or already freed",
                         event->id);
    event->slot = (uint32_t)*slot;
    event->size = reader->slots.items[event->slot];
    stw_map_remove(&reader->slot_of_id, event->id);
    reader->slots.items[event->slot] = reader->first_free_plus_one;
    reader->first_free_plus_one = event->slot + 1;
    reader->live_bytes -= event->size;
    return true;
}

static bool read_event(trace_reader *reader, const char *word, trace_event *event)
{
    if (is_word(word, "alloc"))
        return read_alloc(reader, event);
    if (is_word(word, "free"))
        return read_free(reader, event);
    if (is_word(word, "frame")) {
        event->type = TRACE_FRAME;
        return read_end_of_line(reader);
    }
    if (is_word(word, "mark")) {
        *event = (trace_event){.type = TRACE_MARK, .label = reader->unread};
        if (reader->marks++ == TRACE_MAX_MARKS)
            return fail(reader, STOW_ERROR_OVER_LIMIT, "there are more than %u marks",
                        TRACE_MAX_MARKS);
        return *event->label || malformed(reader, "the mark has no label");
    }
    return malformed(reader, "the event \"%s\" is not alloc, free, frame or mark",
                     quote(reader, word));
}

static bool read_memory_type(trace_reader *reader)
{
    const char *field = next_field(reader);
    return (*field && !field[strspn(field, "0123456789")]) ||
           malformed(reader, "the memory type \"%s\" is not an index", quote(reader, field));
}

static bool read_driver_alloc(trace_reader *reader)
{
    trace_recorded *recorded = &reader->recorded;
    uint64_t id = 0;
    uint64_t size = 0;
    if (!read_positive(reader, "id", &id) || !read_positive(reader, "size", &size) ||
        !read_memory_type(reader) || !read_end_of_line(reader))
        return false;
    if (stw_map_find(&reader->size_of_memory, id))
        return malformed(reader, "#driver id %" PRIu64 " is repeated: it is still live", id);
    if (!stw_range_fits(reader->charge_step - 1, size, TRACE_MAX_BYTES - recorded->held))
        return malformed(reader, "the sum of the #driver sizes overflows 63 bits");
    if (reader->size_of_memory.count == TRACE_MAX_LIVE)
        return fail(reader, STOW_ERROR_OVER_LIMIT, "more than %u #driver objects are live at once",
                    TRACE_MAX_LIVE);
    if (!stw_map_put(&reader->size_of_memory, &heap, id, size))
        return fail(reader, STOW_ERROR_OUT_OF_HOST_MEMORY, "out of host memory");
    recorded->held += stw_align_up(size, reader->charge_step);
    recorded->requested += size;
    recorded->peak_held = stw_max(recorded->peak_held, recorded->held);
    recorded->recent_peak_held = stw_max(recorded->recent_peak_held, recorded->held);
    recorded->peak_requested = stw_max(recorded->peak_requested, recorded->requested);
    recorded->peak_objects = stw_max(recorded->peak_objects, reader->size_of_memory.count);
    recorded->driver_calls += 2;
    return true;
}

static bool read_driver_free(trace_reader *reader)
{
    uint64_t id = 0;
    if (!read_positive(reader, "id", &id) || !read_end_of_line(reader))
        return false;
    const uint64_t *size = stw_map_find(&reader->size_of_memory, id);
    if (!size)
        return malformed(
            reader, "#driver id %" PRIu64 " is unknown: never allocated, or already freed", id);
    reader->recorded.held -= stw_align_up(*size, reader->charge_step);
    reader->recorded.requested -= *size;
    stw_map_remove(&reader->size_of_memory, id);
    return true;
}

/* These are plain comments until one of them names the version that we know. */
static void read_driver_comment(trace_reader *reader)
{
    const char *word = next_field(reader);
    if (!reader->recorded.present)
        reader->recorded.present = is_word(word, "version") && is_word(reader->unread, "1");
    else if (is_word(word, "alloc"))
        read_driver_alloc(reader);
    else if (is_word(word, "free"))
        read_driver_free(reader);
}

stow_result trace_read(trace_reader *reader, trace_event *event)
{
    reader->recorded.recent_peak_held = 0;
    *event = (trace_event){.type = TRACE_END};
    while (!reader->failure && event->type == TRACE_END && read_line(reader)) {
        const char *word = next_field(reader);
        if (is_word(word, "#driver"))
            read_driver_comment(reader);
        if (!*word || *word == '#')
            continue;
        if (reader->has_header)
            read_event(reader, word, event);
        else if (is_word(word, "trace"))
            read_header(reader);
        else
            malformed(reader, "a trace starts with \"trace 1\", not \"%s\"", quote(reader, word));
    }
    if (!reader->failure && !reader->has_header)
        malformed(reader, "the file is empty; a trace starts with \"trace 1\"");
    return reader->failure;
}

trace_reader *trace_reader_create(FILE *file)
{
    trace_reader *reader = stw_alloc(&heap, sizeof *reader);
    if (!reader)
        return NULL;
    reader->file = file;
    reader->charge_step = 1;
    reader->slot_of_id = reader->size_of_memory = stw_map_salted();
    return reader;
}

void trace_reader_destroy(trace_reader *reader)
{
    if (!reader)
        return;
    stw_map_release(&reader->slot_of_id, &heap);
    stw_map_release(&reader->size_of_memory, &heap);
    stw_array_release(&heap, &reader->slots);
    stw_release(&heap, reader, sizeof *reader);
}

void trace_set_copy(trace_reader *reader, FILE *copy)
{
    reader->copy = copy;
}

void trace_set_charge_step(trace_reader *reader, uint64_t step)
{
    reader->charge_step = step;
}

const trace_recorded *trace_get_recorded(const trace_reader *reader)
{
    return &reader->recorded;
}

const char *trace_error(const trace_reader *reader)
{
    return reader->error;
}

uint64_t trace_line(const trace_reader *reader)
{
    return reader->line_number;
}

uint64_t trace_bytes_read(const trace_reader *reader)
{
    return reader->bytes_read;
}
