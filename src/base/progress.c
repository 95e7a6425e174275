#include "base/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    FIRST_MS = 500,
    PERIOD_MS = 200
};

#define ERASE_LINE "\r\033[K"

struct progress progress_start(void)
{
    return (struct progress){.due_ms = isatty(STDERR_FILENO) ? now_ms() + FIRST_MS : NEVER};
}

bool progress_is_due(const struct progress *progress)
{
    return progress->due_ms != NEVER && now_ms() >= progress->due_ms;
}

void progress_show(struct progress *progress, const char *path, const char *format, ...)
{
    const char *base = text_basename(path);
    char name[40], done[32];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(done, sizeof done, format, arguments);
    va_end(arguments);
    fprintf(stderr, ERASE_LINE "reading %s: %s", text_clean(*base ? base : path, name, sizeof name),
            done);
    *progress = (struct progress){now_ms() + PERIOD_MS, true};
}

void progress_end(struct progress *progress)
{
    if (progress->shown)
        fputs(ERASE_LINE, stderr);
    progress->shown = false;
}
