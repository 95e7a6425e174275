/* What the table, Markdown and HTML views say, apart from how each sets it. */
#ifndef VIEW_COMPARE_DOCUMENT_H
#define VIEW_COMPARE_DOCUMENT_H

#include "view/compare/views.h"

enum {
    SHEET_COLUMNS = 8
};

struct sheet_row {
    char *cells[SHEET_COLUMNS];
    enum ruling ruling; /* what the last cell says, if that is the gate's */
    double change;      /* bytes; NAN unless both figures are whole */
};

/* A table whose first column names the row. */
struct sheet {
    const char *headings[SHEET_COLUMNS + 1]; /* ends with NULL; '>' starts a heading of numbers */
    struct sheet_row *rows;
    size_t row_count;
};

/* All text is plain, and may hold anything that a user wrote. A plot may be NULL. */
struct typesetter {
    void (*warning)(FILE *out, const char *text);
    void (*heading)(FILE *out, const char *text);
    void (*note)(FILE *out, const char *text);
    void (*table)(FILE *out, const struct sheet *sheet);
    void (*plot_changes)(FILE *out, const char *title, const struct sheet *sheet);
    void (*plot_ranks)(FILE *out, const struct pair *pair);
};

/* A view writes the verdict, then these two. */
void document_warnings(FILE *out, const struct typesetter *type, const struct compare_view *view);
void document_body(FILE *out, const struct typesetter *type, const struct compare_view *view);

#endif
