#include "report/delta.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/map.h"
#include "cli/output.h"

#define NO_LINE SIZE_MAX

static const stow_host heap = {0};

/* With its newline. */
typedef struct text_line {
    const char *start;
    size_t size;
} text_line;

typedef struct line_index {
    STW_ARRAY(text_line) lines;
    /* From a line's hash to its number. */
    stw_map numbers;
} line_index;

static text_line line_at(const char *start)
{
    const size_t length = strcspn(start, "\n");
    return (text_line){start, length + (start[length] == '\n')};
}

/* A map's keys are not zero. */
static uint64_t key_of(text_line line)
{
    return stw_hash(line.start, line.size) | 1;
}

static line_index index_lines(const char *text)
{
    line_index index = {.numbers = stw_map_salted()};
    while (*text) {
        const text_line line = line_at(text);
        cli_need_memory(stw_map_put(&index.numbers, &heap, key_of(line), index.lines.count));
        cli_need_memory(stw_array_push(&heap, &index.lines, line));
        text += line.size;
    }
    return index;
}

static bool has_line_at(const line_index *index, size_t number, text_line line)
{
    return number < index->lines.count && index->lines.items[number].size == line.size &&
           memcmp(index->lines.items[number].start, line.start, line.size) == 0;
}

static size_t find_line(const line_index *index, text_line line)
{
    const uint64_t *number = stw_map_find(&index->numbers, key_of(line));
    return number && has_line_at(index, (size_t)*number, line) ? (size_t)*number : NO_LINE;
}

/* Both of these take the longest run of their kind from the front of `*text`. */
static json_t *take_known_lines(const line_index *index, size_t first, const char **text)
{
    size_t count = 0;
    for (; has_line_at(index, first + count, line_at(*text)); count++)
        *text += index->lines.items[first + count].size;
    return json_pack("[II]", (json_int_t)first, (json_int_t)count);
}

static json_t *take_new_lines(const line_index *index, const char **text)
{
    const char *start = *text;
    while (**text && find_line(index, line_at(*text)) == NO_LINE)
        *text += line_at(*text).size;
    return json_stringn(start, (size_t)(*text - start));
}

json_t *report_delta(const char *before, const char *text)
{
    line_index index = index_lines(before);
    json_t *delta = json_array();
    while (*text) {
        const size_t first = find_line(&index, line_at(text));
        cli_json_append(delta, first == NO_LINE ? take_new_lines(&index, &text)
                                                : take_known_lines(&index, first, &text));
    }
    stw_array_release(&heap, &index.lines);
    stw_map_release(&index.numbers, &heap);
    return delta;
}
