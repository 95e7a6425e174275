/* The C library's iconv. Under conda and Spack, <iconv.h> is GNU libiconv's, which renames these
 * functions to those of a library that we must not bring into others' processes. */
#ifndef BASE_LIBC_ICONV_H
#define BASE_LIBC_ICONV_H

#include <stddef.h>

typedef void *iconv_t;

iconv_t iconv_open(const char *to, const char *from);
size_t iconv(iconv_t converter, char **in, size_t *in_left, char **out, size_t *out_left);
int iconv_close(iconv_t converter);

#endif
