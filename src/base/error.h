/* Library code prints nothing: it returns -1 and leaves the reason in the caller's error. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/common.h"

struct error {
    char text[1024];
};

/* Write the reason, keeping errno. The error may be NULL, and its text may be an argument. */
void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* For `return fail(error, "...")`. */
#define fail(...) (error_set(__VA_ARGS__), -1)

/* Print "memprofile: MESSAGE" as one line on standard error, with control characters escaped. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
