/* The charts of one law: its runs with the fit, and its prediction if there is one. */
#ifndef VIEW_SCALE_CHARTS_H
#define VIEW_SCALE_CHARTS_H

#include "analysis/scale/study.h"
#include "view/document.h"

void scale_charts(struct document *document, const struct study *study, enum subject subject);

#endif
