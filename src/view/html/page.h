/* One HTML page that works offline, written as a stream. Its style and script are inline, and its
 * Content-Security-Policy allows nothing else: no request, no other script, no style attribute.
 *
 * Every string is plain text and is escaped here, after any formatting. The caller checks the
 * stream for errors. Running out of memory is fatal. */
#ifndef VIEW_HTML_PAGE_H
#define VIEW_HTML_PAGE_H

#include <stdio.h>

#include "view/document.h"

void page_write(struct document *document, FILE *out);

/* `subtitle`, such as a command or the names of files, may be NULL. */
void page_open(FILE *out, const char *title, const char *subtitle);
void page_close(FILE *out);

/* The box that comes first. Figures, paragraphs and notices may go in it. */
void page_verdict_open(FILE *out, enum tone tone, const char *format, ...) PRINTF_LIKE(3, 4);
void page_verdict_close(FILE *out);

/* A large number under a label. Neighbours share a row. `remark` may be NULL. */
void page_figure(FILE *out, const char *label, const char *value, const char *remark);

/* A heading, which starts the next section. */
void page_section(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);
void page_paragraph(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* Small print, as under a chart. */
void page_note(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* A paragraph that stands out, such as a warning. */
void page_notice(FILE *out, enum tone tone, const char *format, ...) PRINTF_LIKE(3, 4);

/* Lines laid out for a terminal, kept as they are. Nothing if `text` is empty. */
void page_preformatted(FILE *out, const char *text);

/* What lies between is hidden until the reader clicks on the summary. */
void page_fold_open(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);
void page_fold_close(FILE *out);

enum {
    PAGE_TABLE_COLUMNS = 32
};

struct page_table {
    FILE *out;
    size_t columns;
    size_t next;
    bool is_number[PAGE_TABLE_COLUMNS];
};

/* `headings` ends with NULL. One that starts with '>' heads numbers, which are set to the right:
 *     page_table_open(out, (const char *const[]){"Host", ">PSS", NULL}) */
struct page_table page_table_open(FILE *out, const char *const *headings);

/* Fill the next cell; the one after a row's last starts a new row. NULL and UNKNOWN show as "-". */
void page_cell(struct page_table *table, const char *text);
void page_cell_printf(struct page_table *table, const char *format, ...) PRINTF_LIKE(2, 3);
void page_cell_toned(struct page_table *table, enum tone tone, const char *text);
void page_cell_size(struct page_table *table, int64_t bytes);
void page_cell_count(struct page_table *table, int64_t count);
void page_table_close(struct page_table *table);

#endif
