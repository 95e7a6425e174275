/* Numbers of seven bits a byte, the lowest first, as in LEB128 and protocol buffers. */
#ifndef BASE_VARINT_H
#define BASE_VARINT_H

#include "base/buffer.h"

enum {
    VARINT_MAX_BYTES = 10
};

/* Returns the end of what it wrote. */
static inline unsigned char *varint_put(unsigned char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (unsigned char)(number | 0x80);
    *at++ = (unsigned char)number;
    return at;
}

static inline void varint_add(struct buffer *out, uint64_t number)
{
    unsigned char bytes[VARINT_MAX_BYTES];

    buffer_add(out, bytes, (size_t)(varint_put(bytes, number) - bytes));
}

#endif
