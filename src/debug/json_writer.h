/* Streams JSON through a fixed buffer. `key` is a plain word, or NULL within an array. After the
 * sink has failed, the rest is dropped. */
#ifndef STW_DEBUG_JSON_WRITER_H
#define STW_DEBUG_JSON_WRITER_H

#include "base/file.h"

typedef struct stw_json {
    stw_file_sink sink;
    void *user;
    bool failed;
    bool needs_comma;
    uint32_t depth;
    size_t used;
    char buffer[16384];
} stw_json;

/* `bracket` is one of {, [, } and ]. */
void stw_json_open(stw_json *json, const char *key, char bracket);
void stw_json_close(stw_json *json, char bracket);
/* Numbers stop at 2^63 - 1, the largest that common readers take. */
void stw_json_number(stw_json *json, const char *key, uint64_t value);
void stw_json_bool(stw_json *json, const char *key, bool value);
/* Takes any bytes. One that is not part of a UTF-8 character becomes the four characters \xNN. */
void stw_json_text(stw_json *json, const char *key, const char *text);

/* Ends the last line and empties the buffer. False if the sink ever failed. */
bool stw_json_finish(stw_json *json);

#endif
