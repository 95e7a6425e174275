/* The views of a solved study. The caller checks the stream for errors. */
#ifndef VIEW_SCALE_SCALE_H
#define VIEW_SCALE_SCALE_H

#include <stdio.h>

#include "analysis/scale/need_study.h"
#include "analysis/scale/study.h"
#include "view/writer.h"

void scale_write(FILE *out, enum document_format format, const struct study *study);
void scale_json(FILE *file, const struct study *study);

void need_study_write(FILE *out, enum document_format format, const struct need_study *study);
void need_study_json(FILE *file, const struct need_study *study);

/* The request, or why there is none; and what to keep in mind about it. The caller frees each text,
 * and the array. */
char *describe_need_answer(const struct need_study *study);
char **describe_need_doubts(const struct need_study *study, size_t *count);

#endif
