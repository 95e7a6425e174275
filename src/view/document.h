/* What a command has to say, apart from how it is set: blocks of plain text, tables and charts,
 * from top to bottom. view/writer.h writes it. Strings are copied, and may hold anything that a
 * user wrote. Running out of memory is fatal. */
#ifndef VIEW_DOCUMENT_H
#define VIEW_DOCUMENT_H

#include "view/grid.h"
#include "view/html/chart.h"
#include "view/html/heatmap.h"
#include "view/sparkline.h"

enum block_kind {
    BLOCK_VERDICT,
    BLOCK_HEADING,
    BLOCK_FACT,
    BLOCK_PARAGRAPH,
    BLOCK_NOTE,
    BLOCK_NOTICE,
    BLOCK_COMMAND,
    BLOCK_GAP,
    BLOCK_TABLE,
    BLOCK_TIMELINE,
    BLOCK_PICTURE,
    BLOCK_FLAME,
    BLOCK_FOLD_END
};

/* A caller may set the first three fields of a block that it has added; the rest is for writers. */
struct block {
    enum tone tone;
    bool detail; /* only a page shows it */
    bool folded; /* of a heading: a page hides what follows, up to the next, until it is clicked */
    int extra;   /* the document's, when it was added */
    enum block_kind kind;
    const char *label;
    char *text;
    size_t length; /* of the text */
    const char *headline;
    const char *remark;
    struct grid table;
    struct sparkline sparkline;
    struct chart *chart;
    char *markup; /* of bars or a heat map, which are drawn as they are added */
    size_t markup_length;
    char *flame;
    struct document *document;
    struct block *next;
};

struct document {
    bool detail; /* while a caller sets this, only a page shows the blocks that it adds */
    int extra;   /* while it is above 0, document_fit may leave out the blocks that are added */
    const char *title;
    const char *subtitle;
    struct arena arena; /* the blocks, and the strings that do not grow */
    struct block *first;
    struct block *last;
};

/* A terminal shows neither title, so they must hold no fact of their own. `subtitle`, such as a
 * command or the names of files, may be NULL. */
struct document *document_create(const char *title, const char *subtitle);
void document_free(struct document *document);

/* Add a block of text. Callers use the names below. */
struct block *document_add(struct document *document, enum block_kind kind, enum tone tone,
                           const char *label, const char *format, ...) PRINTF_LIKE(5, 6);

/* Add to the text of the last block. */
void document_append(struct document *document, const char *format, ...) PRINTF_LIKE(2, 3);

/* The answer, in a sentence. On a page it is a box, which also holds every headline figure and the
 * notices and commands that come straight after it. */
#define document_verdict(to, tone, ...) document_add(to, BLOCK_VERDICT, tone, NULL, __VA_ARGS__)
#define document_heading(to, ...) document_add(to, BLOCK_HEADING, TONE_PLAIN, NULL, __VA_ARGS__)

/* Ends what a folded heading hides, without another heading. */
void document_end_fold(struct document *document);

/* A labelled line. With the label "", it is one more line of the fact before it. */
#define document_fact(to, label, ...) document_add(to, BLOCK_FACT, TONE_PLAIN, label, __VA_ARGS__)
#define document_warning(to, label, ...)                                                           \
    document_add(to, BLOCK_FACT, TONE_WARNING, label, __VA_ARGS__)

/* A page repeats the fact's label in the verdict's box, over a large `figure` ("-" for NULL) and a
 * small `remark`, which may be NULL. */
void document_headline(struct block *fact, const char *figure, const char *remark);

#define document_paragraph(to, ...) document_add(to, BLOCK_PARAGRAPH, TONE_PLAIN, NULL, __VA_ARGS__)

/* Small print, as under a table. */
#define document_note(to, ...) document_add(to, BLOCK_NOTE, TONE_PLAIN, NULL, __VA_ARGS__)

/* A paragraph that stands out. `label`, such as "Warning", may be NULL. */
#define document_notice(to, tone, label, ...)                                                      \
    document_add(to, BLOCK_NOTICE, tone, label, __VA_ARGS__)

/* A line to paste, which is not wrapped or escaped. It must start with words of ours. */
#define document_command(to, ...) document_add(to, BLOCK_COMMAND, TONE_PLAIN, NULL, __VA_ARGS__)

/* An empty line in a terminal, which puts none of its own between blocks. Several count as one. */
void document_gap(struct document *document);

/* A table with a column for each heading that is not NULL. Write a heading as in a sentence, "Mean
 * rank": a terminal sets it in capitals. These signs may come before it, in this order:
 *     ?  the column is left out if each of its cells is empty, unknown or 0;
 *     +  only a page shows it;
 *     >  it is set to the right.
 * A table without rows is not shown. The document owns it, and it may be filled after other blocks
 * are added. */
#define document_table(document, ...)                                                              \
    document_table_of(document, (const char *const[]){__VA_ARGS__},                                \
                      COUNT_OF(((const char *const[]){__VA_ARGS__})))
struct grid *document_table_of(struct document *document, const char *const *headings,
                               size_t count);

/* A labelled sparkline, from launch to `end_ms`. A page shows `chart` instead, unless it is NULL.
 * The document takes the chart, and keeps nothing of the curve. */
struct block *document_timeline(struct document *document, const char *label,
                                const struct curve *curve, int64_t end_ms, struct chart *chart);

/* Only a page shows these. The document takes the chart and the map. The map's
 * columns span `end_ms`; if that is UNKNOWN, their names are shown. */
void document_chart(struct document *document, struct chart *chart);
void document_bars(struct document *document, const char *title, enum axis_unit unit,
                   const struct bar *bars, size_t count);
void document_heatmap(struct document *document, struct heatmap *map, const char *title,
                      int64_t end_ms);

/* The same for a flame graph. The document takes `data`, which is from flame_data. */
void document_flame(struct document *document, char *data);

#endif
