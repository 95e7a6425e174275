/* JSON too large to hold. The caller steps through the outer objects and arrays, and Jansson
 * parses one inner value at a time. Start with `{.input = input, .line = 1}`. */
#ifndef ACCOUNTING_JSON_STREAM_H
#define ACCOUNTING_JSON_STREAM_H

#include <jansson.h>

#include "accounting/job_list.h"
#include "base/buffer.h"

enum {
    STREAM_MAX_VALUE = 64 * 1024 * 1024, /* not counting indentation */
    STREAM_MAX_DEPTH = 64
};

struct json_stream {
    struct input *input;
    size_t line; /* of the next character */
    const char *at;
    size_t left;
    struct buffer value;
};

void stream_release(struct json_stream *stream);

/* Pass white space, and return the next character without taking it; EOF at the end. */
int stream_peek(struct json_stream *stream);

/* Take the next character if it is this one. */
bool stream_take(struct json_stream *stream, char c);
void stream_skip_line(struct json_stream *stream);

/* Take one value, which the caller owns. Its numbers are all reals, as Slurm writes some that no
 * json_int_t holds, and bytes that are not UTF-8 become '?'. A value that is invalid or too large
 * is NULL, with a complaint in the list. Returns -1 if its end cannot be found. */
int stream_value(struct json_stream *stream, struct job_list *list, json_t **value,
                 struct error *error);

/* Returns -1, having said that `wanted` should come next, or that the file is cut short. */
int stream_expected(struct json_stream *stream, const char *wanted, struct error *error);

#endif
