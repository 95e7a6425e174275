/* One line on standard error that tells how far a long read has come. It is shown only on a
 * terminal, and only after half a second. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include "base/common.h"

struct progress {
    int64_t due_ms; /* NEVER without a terminal */
    bool shown;
};

struct progress progress_start(void);
bool progress_is_due(const struct progress *progress);

/* "reading NAME: DONE", in place of the last. `path` may be anything that a user wrote. */
void progress_show(struct progress *progress, const char *path, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Erase the line. */
void progress_end(struct progress *progress);

#endif
