/* A comparison as Markdown, for a comment on a pull request or the summary of a CI job. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "view/compare/document.h"

/* Forges find mentions, references, emoji and links after reading escapes, so a backslash does not
 * stop them. An invisible word joiner does. */
static bool starts_link(const char *text, const char *at)
{
    if (*at == '.')
        return at - text >= 3 && strncasecmp(at - 3, "www", 3) == 0;
    return strchr("@#:!", *at) && at[1] && at[1] != ' ';
}

/* No line starts with users' text, so only what acts within a line needs an escape. */
static void put_text(FILE *out, const char *before, const char *text, const char *after)
{
    size_t size = 4 * strlen(text) + 1; /* a byte can become \xNN */
    char *clean = text_clean(text, xcalloc(size, 1), size);

    fputs(before, out);
    for (const char *at = clean; *at; at++) {
        if (strchr("\\`*_[]<>|~&$#", *at))
            putc('\\', out);
        putc(*at, out);
        if (starts_link(clean, at))
            fputs("&#8288;", out);
    }
    fputs(after, out);
    free(clean);
}

static void warning(FILE *out, const char *text)
{
    put_text(out, "\n> **Warning:** ", text, "\n");
}

static void heading(FILE *out, const char *text)
{
    put_text(out, "\n### ", text, "\n");
}

static void note(FILE *out, const char *text)
{
    put_text(out, "\n", text, "\n");
}

static void table(FILE *out, const struct sheet *sheet)
{
    size_t columns = 0;

    fputs("\n|", out);
    for (; sheet->headings[columns]; columns++)
        put_text(out, " ", sheet->headings[columns] + (sheet->headings[columns][0] == '>'), " |");
    fputs("\n|", out);
    for (size_t column = 0; column < columns; column++)
        fputs(sheet->headings[column][0] == '>' ? "--:|" : "---|", out);
    for (size_t i = 0; i < sheet->row_count; i++) {
        fputs("\n|", out);
        for (size_t column = 0; column < columns; column++)
            put_text(out, " ", sheet->rows[i].cells[column], " |");
    }
    putc('\n', out);
}

void compare_markdown(FILE *out, const struct compare_view *view)
{
    static const struct typesetter type = {warning, heading, note, table, NULL, NULL};

    put_text(out, "## Memory comparison\n\n**", view->verdict.text, "**\n\n");
    put_text(out, "- Old: ", view->comparison->paths[SIDE_OLD], "\n");
    put_text(out, "- New: ", view->comparison->paths[SIDE_NEW], "\n");
    document_warnings(out, &type, view);
    document_body(out, &type, view);
}
