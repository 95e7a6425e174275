/* The views of a solved study. The caller checks the stream for errors. */
#ifndef VIEW_SCALE_SCALE_H
#define VIEW_SCALE_SCALE_H

#include <stdio.h>

#include "analysis/scale/study.h"

void scale_table(FILE *out, const struct study *study);
void scale_json(FILE *out, const struct study *study);
void scale_html(FILE *out, const struct study *study);

#endif
