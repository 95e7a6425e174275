/* Sets a document in one of its formats. */
#ifndef VIEW_WRITER_H
#define VIEW_WRITER_H

#include <stdio.h>

#include "view/document.h"

enum document_format {
    DOCUMENT_TERMINAL,
    DOCUMENT_MARKDOWN, /* for a comment on a pull request, or the summary of a CI job */
    DOCUMENT_HTML
};

/* If not, a caller can spare itself the charts and whatever is detail. */
static inline bool document_shows_detail(enum document_format format)
{
    return format == DOCUMENT_HTML;
}

/* How many it takes in a terminal. Its tables must be full. */
size_t document_lines(struct document *document);

/* Blocks with the same `extra` stay or go together. From 1 up, keep those that a terminal can show
 * within `lines`; from `never` up, none. Notices always stay. */
void document_fit(struct document *document, size_t lines, int never);

/* Write the document and free it. The caller checks the stream for errors. */
void document_finish(struct document *document, enum document_format format, FILE *out);

/* The writers that it chooses from. */
void page_write(const struct document *document, FILE *out);
void terminal_write(const struct document *document, FILE *out);
void markdown_write(const struct document *document, FILE *out);

#endif
