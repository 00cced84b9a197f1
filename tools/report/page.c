#include "report/page.h"

#include "base/file.h"
#include "cli/output.h"

/* page/, joined by embed.cmake. */
extern const unsigned char report_page_text[];

typedef struct page_job {
    const json_t *outline;
    const json_t *snapshots;
    stw_file_sink sink;
    void *file;
    bool failed;
    size_t used;
    /* Jansson gives a token at a time. */
    char buffer[16384];
} page_job;

static void flush(page_job *job)
{
    job->failed |= !job->sink(job->file, job->buffer, job->used);
    job->used = 0;
}

static void put_byte(page_job *job, char byte)
{
    if (job->used == sizeof job->buffer)
        flush(job);
    job->buffer[job->used++] = byte;
}

static void put_markup(page_job *job, const char *text)
{
    for (; *text; text++)
        put_byte(job, *text);
}

/* Only a "<" can end a script element or change how it is read, and JSON has it only in strings. */
static int put_json(const char *text, size_t size, void *user)
{
    page_job *job = user;
    for (size_t at = 0; at < size; at++) {
        if (text[at] == '<')
            put_markup(job, "\\u003c");
        else
            put_byte(job, text[at]);
    }
    return job->failed ? -1 : 0;
}

static void put_data(page_job *job, const json_t *data)
{
    put_markup(job, "<script type=\"application/json\">");
    job->failed |= json_dump_callback(data, put_json, job, JSON_COMPACT) != 0;
    put_markup(job, "</script>\n");
}

static bool produce(void *user, stw_file_sink sink, void *file)
{
    page_job *job = user;
    job->sink = sink;
    job->file = file;
    put_markup(job, (const char *)report_page_text);
    put_data(job, job->outline);
    for (size_t at = 0; at < json_array_size(job->snapshots); at++)
        put_data(job, json_array_get(job->snapshots, at));
    put_markup(job, "</body>\n</html>\n");
    flush(job);
    return !job->failed;
}

bool report_write_page(const char *path, const json_t *outline, const json_t *snapshots)
{
    page_job job = {.outline = outline, .snapshots = snapshots};
    stw_file_error error;
    if (stw_file_stream(path, produce, &job, &error))
        return true;
    cli_error("%s", error.message);
    return false;
}

const char *report_file_name(const char *path)
{
    for (const char *at = path; *at; at++)
        if (*at == '/' || *at == '\\')
            path = at + 1;
    return path;
}
