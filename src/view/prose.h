/* Sentences for a terminal. */
#ifndef VIEW_PROSE_H
#define VIEW_PROSE_H

#include <stdio.h>

#include "base/common.h"

enum {
    SCREEN_WIDTH = 80,
    LABEL_WIDTH = 14
};

/* Print one paragraph, cleaned for a terminal and wrapped between words. With a label, which may
 * be NULL, the text lines up in a column after it. */
void prose_print(FILE *out, const char *label, const char *format, ...) PRINTF_LIKE(3, 4);

/* The ending of a regular noun: "" or "s". */
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

#endif
