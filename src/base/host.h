/* Host memory and messages, through the caller's stow_host. */
#ifndef STW_BASE_HOST_H
#define STW_BASE_HOST_H

#include "base/compiler.h"

#include <stowage/base.h>

/* Checks what every public constructor is given: the header version and the host's callbacks. */
stow_result stw_host_check(const stow_host *host, uint32_t header_version);

/* Zeroed memory, or NULL. Release it with the same size. */
void *stw_alloc(const stow_host *host, size_t size);
void *stw_alloc_aligned(const stow_host *host, size_t size, size_t alignment);
/* Accepts NULL. */
void stw_release(const stow_host *host, void *memory, size_t size);

/* NULL when out of memory. */
char *stw_copy_string(const stow_host *host, const char *text);
/* Accepts NULL. */
void stw_release_string(const stow_host *host, char *text);

/* Gives a message to the log callback and, if it is an error, keeps it as this thread's last. Long
 * messages are cut, and control characters become spaces, so a name cannot forge a line. */
STW_PRINTF(4, 5)
void stw_report(const stow_host *host, stow_log_level level, stow_result result, const char *format,
                ...);

/* Until it is set to NULL, this thread's errors begin with `subject`, which is not copied. It names
 * what the caller asked for where the code that fails does not know of that. */
void stw_set_error_subject(const char *subject);

/* The message of this thread's last error if that was `result`, or else NULL. */
const char *stw_last_message(stow_result result);

#define stw_info(host, ...) stw_report(host, STOW_LOG_INFO, STOW_OK, __VA_ARGS__)
#define stw_warn(host, ...) stw_report(host, STOW_LOG_WARNING, STOW_OK, __VA_ARGS__)
/* Logs an error and yields `result`, which is evaluated twice: `return stw_fail(...)`. */
#define stw_fail(host, result, ...) (stw_report(host, STOW_LOG_ERROR, result, __VA_ARGS__), result)
/* For a bad argument where no host is at hand, so that only stow_result_message tells of it. */
#define stw_refuse_unlogged(...) stw_fail(&(stow_host){0}, STOW_ERROR_INVALID_ARGUMENT, __VA_ARGS__)
/* `what` is a string literal. */
#define stw_fail_host_memory(host, what)                                                           \
    stw_fail(host, STOW_ERROR_OUT_OF_HOST_MEMORY, "out of host memory for " what)

#endif
