#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

static struct {
    bool is_on;
    int shared;
    atomic_bool is_spent;
} one_line;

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

void say_only_once(int shared)
{
    one_line.is_on = true;
    one_line.shared = shared;
}

void say_freely(void)
{
    one_line.is_on = false;
}

static bool take_line(void)
{
    uint64_t count;

    return !atomic_exchange(&one_line.is_spent, true) &&
           (one_line.shared < 0 || read(one_line.shared, &count, sizeof count) > 0);
}

void say(const char *format, ...)
{
    char raw[2048];
    char clean[2048];
    va_list arguments;

    if (one_line.is_on && !take_line())
        return;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    fprintf(stderr, "memprofile: %s\n", text_clean(raw, clean, sizeof clean));
}
