/* A growing run of bytes. A zeroed struct is an empty buffer. If memory runs out, `failed` is set
 * and later writes do nothing, so a writer checks once, at the end. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/common.h"

struct buffer {
    char *data; /* NULL until the first write; then always followed by a NUL */
    size_t length;
    size_t capacity;
    bool failed;
};

/* Make room for `extra` more bytes and the NUL. */
bool buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_hex(struct buffer *buffer, const void *bytes, size_t length);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The contents as a string; "" if empty. */
const char *buffer_text(const struct buffer *buffer);

/* Remove the first `length` bytes. */
void buffer_drop(struct buffer *buffer, size_t length);

/* Empty the buffer and forget a failure, keeping its memory. */
void buffer_clear(struct buffer *buffer);
void buffer_release(struct buffer *buffer);

#endif
