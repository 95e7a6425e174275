/* A document for a terminal. All text is cleaned, sentences are wrapped between words, tables are
 * not cut to the terminal's width, and the output is the same in a file. */
#ifndef VIEW_TERMINAL_H
#define VIEW_TERMINAL_H

#include "view/document.h"

void terminal_write(const struct document *document, FILE *out);

#endif
