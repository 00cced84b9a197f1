#include "cli/record_output.h"

#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A kill can cut a write short, but only between pages. So no line spans two. */
    PAGE_SIZE = 4096,
    LONGEST_LINE = 160
};

static const stow_host heap = {0};

bool record_output_open(record_output *output, const char *path)
{
    *output = (record_output){.path = path, .is_new = true};
    output->file = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
    if (output->file < 0 && errno == EEXIST) {
        output->is_new = false;
        output->file = open(path, O_WRONLY | O_CLOEXEC | O_CREAT, 0666);
    }
    if (output->file < 0) {
        cli_error("%s: cannot write: %s", path, strerror(errno));
        return false;
    }
    struct stat status;
    output->is_regular = fstat(output->file, &status) == 0 && S_ISREG(status.st_mode);
    if (output->is_regular && flock(output->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        cli_error("%s: cannot write: another recording is using it", path);
        close(output->file);
        return false;
    }
    record_output_line(output, "trace 1");
    record_output_line(output, "# Recorded by stowage " STOWAGE_VERSION ".");
    record_output_line(output, "#driver version 1");
    if (output->is_new || !output->is_regular)
        record_output_start(output);
    if (output->failed)
        record_output_abandon(output);
    return !output->failed;
}

static void fail(record_output *output)
{
    if (!output->failed)
        cli_error("%s: cannot write: %s", output->path, strerror(errno));
    output->failed = true;
}

void record_output_start(record_output *output)
{
    if (output->started)
        return;
    output->started = true;
    if (output->is_regular && ftruncate(output->file, 0) != 0)
        fail(output);
    record_output_flush(output);
}

void record_output_line(record_output *output, const char *format, ...)
{
    char line[LONGEST_LINE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const size_t size = strlen(line) + 1;
    line[size - 1] = '\n';

    const size_t room = PAGE_SIZE - (size_t)(record_output_position(output) % PAGE_SIZE);
    const size_t blank = size > room ? room : 0;
    cli_need_memory(stw_array_reserve(&heap, &output->pending, blank + size));
    char *end = output->pending.items + output->pending.count;
    if (blank) {
        memset(end, ' ', blank);
        end[blank - 1] = '\n';
    }
    memcpy(end + blank, line, size);
    output->pending.count += blank + size;
}

uint64_t record_output_position(const record_output *output)
{
    return output->written + output->pending.count;
}

bool record_output_revise(record_output *output, uint64_t position, const char *text)
{
    const size_t size = strlen(text);
    if (output->failed)
        return false;
    if (position < output->written)
        return pwrite(output->file, text, size, (off_t)position) == (ssize_t)size;
    memcpy(output->pending.items + (position - output->written), text, size);
    return true;
}

void record_output_flush(record_output *output)
{
    if (!output->started)
        return;
    const char *bytes = output->pending.items;
    size_t done = 0;
    while (done < output->pending.count && !output->failed) {
        const ssize_t size = write(output->file, bytes + done, output->pending.count - done);
        if (size >= 0) {
            done += (size_t)size;
        } else if (errno != EINTR) {
            fail(output);
            while (done && bytes[done - 1] != '\n')
                done--;
            if (output->is_regular && ftruncate(output->file, (off_t)(output->written + done)) != 0)
                cli_error("%s: its last line may be cut short: %s", output->path, strerror(errno));
        }
    }
    output->written += done;
    output->pending.count = 0;
}

void record_output_close(record_output *output)
{
    record_output_flush(output);
    if (close(output->file) != 0)
        fail(output);
    stw_array_release(&heap, &output->pending);
}

void record_output_abandon(record_output *output)
{
    record_output_close(output);
    if (output->is_new)
        unlink(output->path);
}
