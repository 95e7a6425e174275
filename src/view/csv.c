#include "view/csv.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static void start_cell(struct csv *csv)
{
    if (csv->in_row)
        putc(',', csv->out);
    csv->in_row = true;
}

static bool starts_formula(const char *text)
{
    text += strspn(text, " \"");
    return *text && strchr("=+-@", *text);
}

void csv_text(struct csv *csv, const char *text)
{
    start_cell(csv);
    if (!text)
        return;
    size_t size = 4 * strlen(text) + 1; /* a byte can become \xNN */
    char *clean = text_clean(text, xcalloc(size, 1), size);
    bool quoted = strpbrk(clean, ",;\" ");

    if (quoted)
        putc('"', csv->out);
    for (const char *next = clean; *next; next++) {
        /* In many countries a spreadsheet starts a new cell at a semicolon. */
        if ((next == clean || next[-1] == ';') && starts_formula(next))
            putc('\'', csv->out);
        if (*next == '"')
            putc('"', csv->out);
        putc(*next, csv->out);
    }
    if (quoted)
        putc('"', csv->out);
    free(clean);
}

void csv_known(struct csv *csv, int64_t value)
{
    start_cell(csv);
    if (value >= 0)
        fprintf(csv->out, "%" PRId64, value);
}

void csv_seconds(struct csv *csv, int64_t milliseconds)
{
    start_cell(csv);
    if (milliseconds >= 0)
        fprintf(csv->out, "%" PRId64 ".%03" PRId64, milliseconds / 1000, milliseconds % 1000);
}

void csv_end_row(struct csv *csv)
{
    putc('\n', csv->out);
    csv->in_row = false;
}

void csv_heading(struct csv *csv, const char *const *names)
{
    for (; *names; names++)
        csv_text(csv, *names);
    csv_end_row(csv);
}
