#include "base/host.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <malloc.h>

static void *system_allocate(size_t size, size_t alignment)
{
    return _aligned_malloc(size, alignment);
}

static void system_release(void *memory)
{
    _aligned_free(memory);
}
#else
static void *system_allocate(size_t size, size_t alignment)
{
    void *memory = NULL;
    return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

static void system_release(void *memory)
{
    free(memory);
}
#endif

enum {
    DEFAULT_ALIGNMENT = 16,
    LONGEST_MESSAGE = 1024
};

static STW_THREAD_LOCAL struct {
    stow_result result;
    char message[LONGEST_MESSAGE];
} last_error;

static STW_THREAD_LOCAL const char *error_subject;

stow_result stw_host_check(const stow_host *host, uint32_t header_version)
{
    if (header_version != STOW_HEADER_VERSION)
        return stw_fail(host, STOW_ERROR_UNSUPPORTED,
                        "the program was built with header version %u, and this library with %u",
                        header_version, STOW_HEADER_VERSION);
    if (!host->allocate != !host->release)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "set both of the host's allocate and release callbacks, or neither");
    return STOW_OK;
}

static void *allocate_uncleared(const stow_host *host, size_t size, size_t alignment)
{
    return host->allocate ? host->allocate(host->user, size, alignment)
                          : system_allocate(size, alignment);
}

void *stw_alloc_aligned(const stow_host *host, size_t size, size_t alignment)
{
    if (alignment < DEFAULT_ALIGNMENT)
        alignment = DEFAULT_ALIGNMENT;
    void *memory = allocate_uncleared(host, size, alignment);
    return memory ? memset(memory, 0, size) : NULL;
}

void *stw_alloc(const stow_host *host, size_t size)
{
    return stw_alloc_aligned(host, size, DEFAULT_ALIGNMENT);
}

void stw_release(const stow_host *host, void *memory, size_t size)
{
    if (!memory)
        return;
    if (host->release)
        host->release(host->user, memory, size);
    else
        system_release(memory);
}

char *stw_copy_string(const stow_host *host, const char *text)
{
    const size_t size = strlen(text) + 1;
    char *copy = allocate_uncleared(host, size, DEFAULT_ALIGNMENT);
    return copy ? memcpy(copy, text, size) : NULL;
}

void stw_release_string(const stow_host *host, char *text)
{
    if (text)
        stw_release(host, text, strlen(text) + 1);
}

void stw_set_error_subject(const char *subject)
{
    error_subject = subject;
}

void stw_report(const stow_host *host, stow_log_level level, stow_result result, const char *format,
                ...)
{
    if (!host->log && level != STOW_LOG_ERROR)
        return;
    char message[LONGEST_MESSAGE];
    size_t start = 0;
    if (error_subject && level == STOW_LOG_ERROR)
        start = (size_t)snprintf(message, sizeof message, "%.200s: ", error_subject);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + start, sizeof message - start, format, arguments);
    va_end(arguments);
    for (char *at = message; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
    if (level == STOW_LOG_ERROR) {
        last_error.result = result;
        memcpy(last_error.message, message, strlen(message) + 1);
    }
    if (host->log)
        host->log(host->user, level, result, message);
}

const char *stw_last_message(stow_result result)
{
    return result != STOW_OK && result == last_error.result ? last_error.message : NULL;
}
