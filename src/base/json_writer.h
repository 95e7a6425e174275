/* JSON written as a stream, as a tree for a million ranks would take gigabytes.
 *
 * `key` is the member's name inside an object and NULL elsewhere. The caller checks the stream for
 * errors. Start with `struct json_writer json = {.out = file, .indent_depth = 3};`. */
#ifndef BASE_JSON_WRITER_H
#define BASE_JSON_WRITER_H

#include <stdio.h>

#include "base/common.h"

struct json_writer {
    FILE *out;
    int indent_depth; /* members nested no deeper than this get a line each; 0 gives JSON Lines */
    int depth;
    bool needs_comma;
};

/* Closing the outermost value ends the line. */
void json_open_object(struct json_writer *json, const char *key);
void json_close_object(struct json_writer *json);
void json_open_array(struct json_writer *json, const char *key);
void json_close_array(struct json_writer *json);

void json_put_null(struct json_writer *json, const char *key);
void json_put_bool(struct json_writer *json, const char *key, bool value);
void json_put_int(struct json_writer *json, const char *key, int64_t value);

/* null if the value is UNKNOWN. */
void json_put_known(struct json_writer *json, const char *key, int64_t value);

/* Milliseconds as decimal seconds; null if UNKNOWN. */
void json_put_seconds(struct json_writer *json, const char *key, int64_t milliseconds);

/* null unless finite. */
void json_put_real(struct json_writer *json, const char *key, double value);

/* null if NULL. Bytes that are not UTF-8 become U+FFFD. Control characters and '<' are escaped,
 * so the output is safe on a terminal and inside a script element. */
void json_put_text(struct json_writer *json, const char *key, const char *text);

#endif
