#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void error_set(struct error *error, const char *format, ...)
{
    int saved = errno;
    struct error next;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(next.text, sizeof next.text, format, arguments);
    va_end(arguments);
    if (error)
        *error = next;
    errno = saved;
}

void say(const char *format, ...)
{
    char raw[2048];
    char clean[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    fprintf(stderr, "memprofile: %s\n", text_clean(raw, clean, sizeof clean));
}
