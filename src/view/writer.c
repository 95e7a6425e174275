#include "view/writer.h"

#include <stdlib.h>

#include "base/alloc.h"

static void write_as(struct document *document, enum document_format format, FILE *out)
{
    for (struct block *block = document->first; block; block = block->next)
        grid_drop_idle_columns(&block->table);
    if (format == DOCUMENT_HTML)
        page_write(document, out);
    else if (format == DOCUMENT_MARKDOWN)
        markdown_write(document, out);
    else
        terminal_write(document, out);
}

size_t document_lines(struct document *document)
{
    char *text;
    size_t length, lines = 0;
    FILE *out = must(open_memstream(&text, &length));

    write_as(document, DOCUMENT_TERMINAL, out);
    if (fclose(out) != 0)
        out_of_memory();
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    free(text);
    return lines;
}

static void hide(struct document *document, int extra, bool hidden)
{
    for (struct block *block = document->first; block; block = block->next)
        if (block->extra == extra)
            block->detail = hidden;
}

void document_fit(struct document *document, size_t lines, int never)
{
    for (struct block *block = document->first; block; block = block->next) {
        if (block->detail || block->kind == BLOCK_NOTICE)
            block->extra = 0;
        block->detail |= block->extra > 0;
    }
    for (int extra = 1; extra < never; extra++) {
        hide(document, extra, false);
        hide(document, extra, document_lines(document) > lines);
    }
}

void document_finish(struct document *document, enum document_format format, FILE *out)
{
    write_as(document, format, out);
    document_free(document);
}
