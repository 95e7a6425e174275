/* The parts of a study's document. */
#ifndef VIEW_SCALE_SECTIONS_H
#define VIEW_SCALE_SECTIONS_H

#include "analysis/scale/study.h"
#include "view/document.h"

/* The plan, or why there is none, as the document's verdict; and what it rests on. */
void add_plan(struct document *document, const struct study *study);

/* Sentences on the sites that more ranks will not shrink, or that take over; and all as a table. */
void add_site_findings(struct document *document, const struct plan *plan);
void add_site_table(struct document *document, const struct plan *plan);

/* The runs with their law and its prediction, and then each from close by. */
void add_need_charts(struct document *document, const struct study *study);
void add_footprint_charts(struct document *document, const struct study *study,
                          enum subject subject);

#endif
