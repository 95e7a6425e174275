/* Plain text, as every writer needs it. The caller frees each string. */
#ifndef VIEW_PLAIN_H
#define VIEW_PLAIN_H

#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"

/* For a function whose last named parameter is `format`. */
#define FORMAT_ARGUMENTS(result, format)                                                           \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        if (vasprintf(&(result), format, arguments) < 0)                                           \
            out_of_memory();                                                                       \
        va_end(arguments);                                                                         \
    } while (0)

/* In characters of UTF-8. */
size_t plain_length(const char *text);

/* The whole of it, through text_clean. */
char *plain_clean(const char *text);

/* The same, in at most `longest` characters. The middle gives way to an ellipsis, since names that
 * are alike mostly differ at one end. */
char *plain_clip(const char *text, size_t longest);

/* For one of several names. Those that would then look the same lose the start that they share. */
char *plain_clip_among(const char *const *names, size_t count, size_t index, size_t longest);

#endif
