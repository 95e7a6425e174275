/* What pages and charts share: escaping, and the style of charts. */
#ifndef VIEW_HTML_MARKUP_H
#define VIEW_HTML_MARKUP_H

#include <stdio.h>

#include "base/common.h"

/* Write text for an element or a quoted attribute, in HTML or XML. What a terminal would show as
 * \xNN is shown so here too. Past `width` characters it loses its middle. NULL is "". */
void markup_short_text(FILE *out, const char *text, size_t width);
#define markup_text(out, text) markup_short_text(out, text, 4096)

/* The contents of chart.css. */
extern const unsigned char markup_chart_style[];

#endif
