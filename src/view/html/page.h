/* A document as one HTML page that works offline. Its style and scripts are inline, and its
 * Content-Security-Policy allows nothing else: no request, no other script, no style attribute. */
#ifndef VIEW_HTML_PAGE_H
#define VIEW_HTML_PAGE_H

#include "view/document.h"

void page_write(const struct document *document, FILE *out);

#endif
