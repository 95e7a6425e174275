/* A document as GitHub's Markdown. Users' text makes no markup, link or mention. */
#ifndef VIEW_MARKDOWN_H
#define VIEW_MARKDOWN_H

#include "view/document.h"

void markdown_write(const struct document *document, FILE *out);

#endif
