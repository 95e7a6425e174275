/* The views of a solved study. The caller checks the stream for errors. */
#ifndef VIEW_SCALE_SCALE_H
#define VIEW_SCALE_SCALE_H

#include <stdio.h>

#include "analysis/scale/study.h"
#include "view/writer.h"

void scale_write(FILE *out, enum document_format format, const struct study *study);
void scale_json(FILE *file, const struct study *study);

#endif
