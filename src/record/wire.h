/* An entry's compact form: variable-length numbers in the schema's order, sizes in KiB, and a
 * string that recurs spelled once. Both ends must be of one WIRE_VERSION. */
#ifndef RECORD_WIRE_H
#define RECORD_WIRE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "record/entry.h"

enum {
    WIRE_VERSION = 3,
    WIRE_MAX_MESSAGE = 4 * 1024 * 1024,
    WIRE_FRAME_HEADER = 4,
};

/* Append the entry to `out`. */
void wire_encode(const struct entry *entry, struct buffer *out);

/* Decode one whole message, which may be hostile. Its arrays and strings go into the arena. */
int wire_decode(const void *bytes, size_t length, struct arena *arena, struct entry *entry,
                struct error *error);

/* The sampling settings as one word, for an environment variable. */
void sampling_format(const struct sampling *sampling, struct buffer *out);
int sampling_parse(const char *text, struct sampling *sampling);

/* On a stream, each message follows its length. */
void wire_put_length(unsigned char header[static WIRE_FRAME_HEADER], size_t length);
size_t wire_get_length(const unsigned char header[static WIRE_FRAME_HEADER]);
void wire_add_frame(struct buffer *out, const void *message, size_t length);

/* Several such messages in memory. Set the first two fields. */
struct wire_frames {
    const char *rest;
    size_t left;
    const char *message;
    size_t length;
};

/* Move to the next message. False if no whole one is left. */
bool wire_next_frame(struct wire_frames *frames);

#endif
