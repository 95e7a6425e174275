#include "view/document.h"

#include <stdlib.h>
#include <string.h>

#include "view/plain.h"

static const char *keep(struct document *document, const char *text)
{
    return text ? must((void *)arena_text(&document->arena, text)) : NULL;
}

struct document *document_create(const char *title, const char *subtitle)
{
    struct document *document = xcalloc(1, sizeof *document);

    document->title = keep(document, title);
    document->subtitle = keep(document, subtitle);
    return document;
}

void document_free(struct document *document)
{
    for (struct block *block = document->first; block; block = block->next) {
        free(block->text);
        free(block->table.cells);
        free(block->table.columns);
        chart_free(block->chart);
        free(block->markup);
        free(block->flame);
    }
    arena_release(&document->arena);
    free(document);
}

static struct block *add(struct document *document, enum block_kind kind, enum tone tone,
                         const char *label)
{
    struct block *block = must(arena_alloc(&document->arena, 1, sizeof *block));

    *block = (struct block){tone,
                            document->detail,
                            .extra = document->extra,
                            .kind = kind,
                            .label = keep(document, label),
                            .table.arena = &document->arena,
                            .document = document};
    *(document->last ? &document->last->next : &document->first) = block;
    return document->last = block;
}

struct block *document_add(struct document *document, enum block_kind kind, enum tone tone,
                           const char *label, const char *format, ...)
{
    struct block *block = add(document, kind, tone, !label && kind == BLOCK_FACT ? "" : label);

    FORMAT_ARGUMENTS(block->text, format);
    block->length = strlen(block->text);
    return block;
}

void document_append(struct document *document, const char *format, ...)
{
    struct block *block = document->last;
    char *more;

    FORMAT_ARGUMENTS(more, format);
    block->text = must(realloc(block->text, block->length + strlen(more) + 1));
    block->length = (size_t)(stpcpy(block->text + block->length, more) - block->text);
    free(more);
}

void document_end_fold(struct document *document)
{
    add(document, BLOCK_FOLD_END, TONE_PLAIN, NULL);
}

void document_headline(struct block *fact, const char *figure, const char *remark)
{
    fact->headline = keep(fact->document, figure ? figure : "-");
    fact->remark = keep(fact->document, remark);
}

void document_gap(struct document *document)
{
    add(document, BLOCK_GAP, TONE_PLAIN, NULL);
}

struct grid *document_table_of(struct document *document, const char *const *headings, size_t count)
{
    struct grid *table = &add(document, BLOCK_TABLE, TONE_PLAIN, NULL)->table;

    for (size_t i = 0; i < count; i++) {
        if (!headings[i])
            continue;
        const char *heading = headings[i];
        struct grid_column *column = XAPPEND(table->columns, table->column_count);

        heading += column->is_optional = *heading == '?';
        heading += column->detail = *heading == '+';
        heading += column->is_number = *heading == '>';
        column->heading = keep(document, heading);
    }
    return table;
}

struct block *document_timeline(struct document *document, const char *label,
                                const struct curve *curve, int64_t end_ms, struct chart *chart)
{
    struct block *block = add(document, BLOCK_TIMELINE, TONE_PLAIN, label);

    block->sparkline = sparkline_of(curve, end_ms, SPARKLINE_CELLS);
    block->chart = chart;
    return block;
}

void document_chart(struct document *document, struct chart *chart)
{
    add(document, BLOCK_PICTURE, TONE_PLAIN, NULL)->chart = chart;
}

static FILE *open_markup(struct document *document)
{
    struct block *block = add(document, BLOCK_PICTURE, TONE_PLAIN, NULL);

    return must(open_memstream(&block->markup, &block->markup_length));
}

void document_bars(struct document *document, const char *title, enum axis_unit unit,
                   const struct bar *bars, size_t count)
{
    if (count == 0)
        return;
    FILE *out = open_markup(document);
    bars_write(out, title, unit, bars, count);
    if (fclose(out) != 0)
        out_of_memory();
}

void document_heatmap(struct document *document, struct heatmap *map, const char *title,
                      int64_t end_ms)
{
    FILE *out = open_markup(document);

    heatmap_finish(map, title, end_ms, out);
    if (fclose(out) != 0)
        out_of_memory();
}

void document_flame(struct document *document, char *data)
{
    add(document, BLOCK_FLAME, TONE_PLAIN, NULL)->flame = data;
}
