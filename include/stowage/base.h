/* Results, host memory and logging: what every part of Stowage shares. Needs no Vulkan.
 *
 * Throughout the API, unless a function says otherwise: a pointer argument may not be NULL, what it
 * points to stays the caller's and is not used after the call, and a function that returns no
 * stow_result cannot fail. Where a descriptor of all zeros is valid, NULL means the same. Unknown
 * flags are INVALID_ARGUMENT. Lists of errors leave out the prefix STOW_ERROR_. */
#ifndef STOWAGE_BASE_H
#define STOWAGE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The DLL takes its exports from a list, so the same declarations serve both libraries. */
#if defined(__GNUC__) && !defined(_WIN32)
#define STOW_API __attribute__((visibility("default")))
#else
#define STOW_API
#endif

/* Public structs grow only at their end, and zero in a new field is its default, so source that
 * zeroes what it does not set only needs recompiling. Binaries do not carry over: any growth raises
 * this number and the shared library's soname. The inline creation functions pass the number on,
 * and a library built with another gives STOW_ERROR_UNSUPPORTED. */
#define STOW_HEADER_VERSION 2U

#define STOW_KIB(n) ((uint64_t)(n) << 10)
#define STOW_MIB(n) ((uint64_t)(n) << 20)
#define STOW_GIB(n) ((uint64_t)(n) << 30)

/* A call that fails changes nothing, and leaves one message with the cause: see
 * stow_result_message. The log callback gets it too. */
typedef enum stow_result {
    STOW_OK = 0,
    /* Not now: the call will succeed once the GPU has advanced. Nothing is logged. */
    STOW_TRY_AGAIN = 1,
    STOW_ERROR_INVALID_ARGUMENT = -1,
    /* The id is null, was never issued, or its object is gone: a double free, for one. */
    STOW_ERROR_STALE_ID = -2,
    /* The call is out of order, such as destroying a pool that still has allocations. */
    STOW_ERROR_INVALID_STATE = -3,
    STOW_ERROR_OUT_OF_HOST_MEMORY = -4,
    STOW_ERROR_OUT_OF_DEVICE_MEMORY = -5,
    /* A range allocator has no free range that fits. Nothing is logged. */
    STOW_ERROR_NO_SPACE = -6,
    /* A cap that the caller set would be exceeded. */
    STOW_ERROR_OVER_CAP = -7,
    /* A limit of the device or of Stowage would be exceeded; the message names it. */
    STOW_ERROR_OVER_LIMIT = -8,
    /* No memory type is both allowed for the resource and has the required flags. */
    STOW_ERROR_NO_MEMORY_TYPE = -9,
    /* The device lacks a feature or format, or the caller did not say that it is enabled. */
    STOW_ERROR_UNSUPPORTED = -10,
    STOW_ERROR_DEVICE_LOST = -11,
    /* Any other failure of a Vulkan call; the message has the VkResult. */
    STOW_ERROR_DRIVER = -12,
    /* A file could not be read or written. */
    STOW_ERROR_IO = -13,
    /* A file or blob is not what its format requires. */
    STOW_ERROR_BAD_DATA = -14,
    /* A misuse check fired; see checks.h. The call has done its work all the same. */
    STOW_ERROR_CHECK_FAILED = -15
} stow_result;

/* A few words on a result. The text is static. Any thread. */
STOW_API const char *stow_result_string(stow_result result);

/* The cause of `result`, which a call of Stowage's has just returned on this thread, in one line.
 * The text lasts until the thread's next error. For a result that has no message, such as
 * STOW_TRY_AGAIN, it is stow_result_string's. */
STOW_API const char *stow_result_message(stow_result result);

typedef enum stow_log_level {
    STOW_LOG_INFO,
    STOW_LOG_WARNING,
    STOW_LOG_ERROR
} stow_log_level;

/* What the program lends to Stowage. All zero means the C heap and no messages. The callbacks run
 * on whichever thread called Stowage, possibly several at once, and must not call back into it. */
typedef struct stow_host {
    /* Set both or neither. `allocate` returns NULL when out of memory; `alignment` is a power of
     * two. `release` gets the size that was allocated, and never NULL. */
    void *(*allocate)(void *user, size_t size, size_t alignment);
    void (*release)(void *user, void *memory, size_t size);
    /* `message` is one line, valid during the call. `result` is STOW_OK below error level. */
    void (*log)(void *user, stow_log_level level, stow_result result, const char *message);
    void *user;
} stow_host;

#ifdef __cplusplus
}
#endif
#endif
