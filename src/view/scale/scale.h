/* The views of a solved study. The caller checks the stream for errors. */
#ifndef VIEW_SCALE_SCALE_H
#define VIEW_SCALE_SCALE_H

#include <stdio.h>

#include "analysis/scale/study.h"
#include "view/writer.h"

void scale_write(FILE *out, enum document_format format, const struct study *study);
void scale_json(FILE *file, const struct study *study);

/* The plan, or why there is none; and what to keep in mind about it. The caller frees each text,
 * and the array. */
char *describe_need_answer(const struct study *study);
char **describe_need_doubts(const struct study *study, size_t *count);

#endif
