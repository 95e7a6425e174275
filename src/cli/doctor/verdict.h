/* What `memprofile doctor` tells the user: one line for each finding, and commands to paste. */
#ifndef CLI_DOCTOR_VERDICT_H
#define CLI_DOCTOR_VERDICT_H

#include <stdio.h>

#include "base/common.h"

enum grade {
    GRADE_OK,
    GRADE_NOTE, /* worth knowing, and nothing is broken */
    GRADE_FAIL
};

struct verdict {
    FILE *out;
    size_t failures;
};

/* Control characters in the text are escaped. */
void verdict_heading(struct verdict *verdict, const char *format, ...) PRINTF_LIKE(2, 3);
void verdict_add(struct verdict *verdict, enum grade grade, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* A line under the last finding. */
void verdict_detail(struct verdict *verdict, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
