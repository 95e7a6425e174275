/* Numbers of seven bits a byte, the lowest first, as in LEB128 and protocol buffers. */
#ifndef BASE_VARINT_H
#define BASE_VARINT_H

#include "base/buffer.h"

static inline void varint_add(struct buffer *out, uint64_t number)
{
    unsigned char bytes[10], *at = bytes;

    for (; number >= 0x80; number >>= 7)
        *at++ = (unsigned char)(number | 0x80);
    *at++ = (unsigned char)number;
    buffer_add(out, bytes, (size_t)(at - bytes));
}

#endif
