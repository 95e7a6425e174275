/* A document as GitHub's Markdown. Users' text makes no markup, link or mention. */
#include "view/writer.h"

#include <stdlib.h>
#include <string.h>

#include "view/plain.h"

/* Forges find mentions, references, emoji and links after reading escapes, so a backslash does not
 * stop them. An invisible word joiner does. */
static bool starts_link(const char *text, const char *at)
{
    if (*at == '.')
        return at - text >= 3 && strncasecmp(at - 3, "www", 3) == 0;
    return strchr("@#:!", *at) && at[1] && at[1] != ' ';
}

/* What would make a list or a rule of a line that starts with `text`; NULL if nothing. */
static const char *list_marker(const char *text)
{
    const char *at = text + strspn(text, "0123456789");

    if (!*at || !strchr(at > text ? ".)" : "-+", *at))
        return NULL;
    return !at[1] || at[1] == ' ' || at[1] == '-' ? at : NULL;
}

/* Spaces at either end would undo emphasis, or start a block of code. */
static void put_text(FILE *out, const char *before, const char *text, const char *after)
{
    char *clean = plain_clean(text);
    const char *start = clean + strspn(clean, " "), *end = start + strlen(start);
    const char *marker = strchr(before, '\n') || !*before ? list_marker(start) : NULL;

    while (end > start && end[-1] == ' ')
        end--;
    fputs(before, out);
    for (const char *at = start; at < end; at++) {
        if (at == marker || strchr("\\`*_[]<>|~&$#", *at))
            putc('\\', out);
        putc(*at, out);
        if (starts_link(clean, at))
            fputs("&#8288;", out);
    }
    fputs(after, out);
    free(clean);
}

static void write_head(const struct grid *table, FILE *out)
{
    fputs("\n|", out);
    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].detail)
            put_text(out, " ", table->columns[i].heading, " |");
    fputs("\n|", out);
    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].detail)
            fputs(table->columns[i].is_number ? "--:|" : "---|", out);
    putc('\n', out);
}

static void write_table(const struct grid *table, FILE *out)
{
    bool headed = false;

    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count;

        if (table->cells[i].detail)
            continue;
        if (!headed)
            write_head(table, out);
        headed = true;
        fputs(column == 0 ? "|" : "", out);
        if (!table->columns[column].detail)
            put_text(out, " ", table->cells[i].text, " |");
        fputs(column + 1 == table->column_count ? "\n" : "", out);
    }
}

/* Facts are the items of a list. Returns whether the block left one open. */
static bool write_block(const struct block *block, bool in_list, FILE *out)
{
    switch (block->kind) {
    case BLOCK_VERDICT:
        put_text(out, "\n**", block->text, "**\n");
        return false;
    case BLOCK_HEADING:
        put_text(out, "\n### ", block->text, "\n");
        return false;
    case BLOCK_FACT:
        fputs(!in_list ? "\n- " : *block->label ? "- " : "  - ", out);
        if (*block->label)
            put_text(out, "", block->label, ":");
        put_text(out, *block->label ? " " : "", block->text, "\n");
        return true;
    case BLOCK_NOTICE:
        if (block->label)
            put_text(out, "\n> **", block->label, ":**");
        put_text(out, block->label ? " " : "\n> ", block->text, "\n");
        return false;
    case BLOCK_PARAGRAPH:
    case BLOCK_NOTE:
        put_text(out, "\n", block->text, "\n");
        return false;
    case BLOCK_COMMAND: {
        char *clean = plain_clean(block->text);

        fprintf(out, "\n```\n%s\n```\n", clean);
        free(clean);
        return false;
    }
    case BLOCK_TABLE:
        write_table(&block->table, out);
        return false;
    case BLOCK_TIMELINE:
        if (block->sparkline.end_ms <= 0)
            return in_list;
        put_text(out, in_list ? "- " : "\n- ", block->label, ":\n  ```\n  ");
        sparkline_write(&block->sparkline, true, 2, out);
        fputs("  ```\n", out);
        return true;
    default:
        return in_list;
    }
}

void markdown_write(const struct document *document, FILE *out)
{
    bool in_list = false;

    put_text(out, "## ", document->title, "\n");
    if (document->subtitle)
        put_text(out, "\n", document->subtitle, "\n");
    for (const struct block *block = document->first; block; block = block->next)
        if (!block->detail)
            in_list = write_block(block, in_list, out);
}
