#include "view/html/page.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "view/html/markup.h"
#include "view/html/plot.h"

static const char *const tones[] = {
    [TONE_PLAIN] = "plain", [TONE_GOOD] = "good", [TONE_WARNING] = "warning", [TONE_BAD] = "bad"};

static PRINTF_LIKE(2, 0) void put_formatted(FILE *out, const char *format, va_list arguments)
{
    char *text;

    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    markup_text(out, text);
    free(text);
}

/* The body of a function whose last named parameter is `format`. */
#define PUT_BETWEEN(out, before, format, after)                                                    \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        fputs(before, out);                                                                        \
        put_formatted(out, format, arguments);                                                     \
        fputs(after, out);                                                                         \
        va_end(arguments);                                                                         \
    } while (0)

/* The policy names our style and script by their hashes, so no other can run. */
static void put_hash(FILE *out, const unsigned char *source)
{
    unsigned char digest[SHA256_DIGEST_LENGTH], text[2 * SHA256_DIGEST_LENGTH];

    must(SHA256(source, strlen((const char *)source), digest));
    EVP_EncodeBlock(text, digest, sizeof digest);
    fprintf(out, " 'sha256-%s'", text);
}

static void put_element(FILE *out, const char *before, const char *text, const char *after)
{
    if (!text)
        return;
    fputs(before, out);
    markup_text(out, text);
    fputs(after, out);
}

void page_open(FILE *out, const char *title, const char *subtitle)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "base-uri 'none'; form-action 'none'; style-src",
          out);
    put_hash(out, markup_chart_style);
    put_hash(out, markup_page_style);
    fputs("; script-src", out);
    put_hash(out, markup_chart_script);
    put_hash(out, markup_table_script);
    fputs("\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n", out);
    put_element(out, "<title>", title, "</title>\n");
    fprintf(out, "<style>%s</style>\n<style>%s</style>\n", markup_chart_style, markup_page_style);
    fprintf(out, "<script>%s</script>\n<script>%s</script>\n</head>\n<body>\n", markup_chart_script,
            markup_table_script);
    put_element(out, "<h1>", title, "</h1>\n");
    put_element(out, "<p class=\"subtitle\">", subtitle, "</p>\n");
}

void page_close(FILE *out)
{
    fputs("<footer>Written by memprofile. Sizes are powers of 1024.</footer>\n</body>\n</html>\n",
          out);
}

void page_verdict_open(FILE *out, enum tone tone, const char *format, ...)
{
    fprintf(out, "<div class=\"verdict %s\">\n", tones[tone]);
    PUT_BETWEEN(out, "<h2>", format, "</h2>\n");
}

void page_verdict_close(FILE *out)
{
    fputs("</div>\n", out);
}

void page_figure(FILE *out, const char *label, const char *value, const char *remark)
{
    put_element(out, "<dl class=\"figure\"><dt>", label, "</dt>");
    put_element(out, "<dd>", value ? value : "-", "</dd>");
    put_element(out, "<dd class=\"note\">", remark, "</dd>");
    fputs("</dl>\n", out);
}

void page_section(FILE *out, const char *format, ...)
{
    PUT_BETWEEN(out, "<h2>", format, "</h2>\n");
}

void page_paragraph(FILE *out, const char *format, ...)
{
    PUT_BETWEEN(out, "<p>", format, "</p>\n");
}

void page_note(FILE *out, const char *format, ...)
{
    PUT_BETWEEN(out, "<p class=\"note\">", format, "</p>\n");
}

void page_notice(FILE *out, enum tone tone, const char *format, ...)
{
    fprintf(out, "<p class=\"notice %s\"", tones[tone]);
    PUT_BETWEEN(out, ">", format, "</p>\n");
}

void page_preformatted(FILE *out, const char *text)
{
    text += strspn(text, "\n");
    if (!*text)
        return;
    fputs("<pre>", out);
    while (text[strspn(text, "\n")]) {
        size_t length = strcspn(text, "\n");
        char *line = must(strndup(text, length));

        put_element(out, "", line, "\n");
        free(line);
        text += length + (text[length] != '\0');
    }
    fputs("</pre>\n", out);
}

void page_fold_open(FILE *out, const char *format, ...)
{
    PUT_BETWEEN(out, "<details><summary>", format, "</summary>\n");
}

void page_fold_close(FILE *out)
{
    fputs("</details>\n", out);
}

struct page_table page_table_open(FILE *out, const char *const *headings)
{
    struct page_table table = {.out = out};

    fputs("<div class=\"table\"><table>\n<thead><tr>", out);
    for (; *headings; headings++) {
        bool is_number = **headings == '>';

        assert(table.columns < PAGE_TABLE_COLUMNS);
        table.is_number[table.columns++] = is_number;
        put_element(out, is_number ? "<th class=\"n\">" : "<th>", *headings + is_number, "</th>");
    }
    fputs("</tr></thead>\n", out);
    return table;
}

/* HTML lets cells and rows go unclosed, which makes a long table a third smaller. */
static void start_cell(struct page_table *table)
{
    if (table->next == 0)
        fputs("\n<tr>", table->out);
    fputs(table->is_number[table->next] ? "<td class=\"n\">" : "<td>", table->out);
    if (++table->next == table->columns)
        table->next = 0;
}

void page_cell(struct page_table *table, const char *text)
{
    start_cell(table);
    markup_text(table->out, text ? text : "-");
}

void page_cell_printf(struct page_table *table, const char *format, ...)
{
    start_cell(table);
    PUT_BETWEEN(table->out, "", format, "");
}

void page_cell_toned(struct page_table *table, enum tone tone, const char *text)
{
    start_cell(table);
    fprintf(table->out, "<span class=\"%s\"", tones[tone]);
    put_element(table->out, ">", text ? text : "-", "</span>");
}

void page_cell_size(struct page_table *table, int64_t bytes)
{
    page_cell(table, format_size(bytes).text);
}

void page_cell_count(struct page_table *table, int64_t count)
{
    if (count == UNKNOWN)
        page_cell(table, NULL);
    else
        page_cell_printf(table, "%" PRId64, count);
}

void page_table_close(struct page_table *table)
{
    fputs("\n</table></div>\n", table->out);
}

/* A cell of digits alone is its own key. */
static void write_cell(const struct grid_cell *cell, bool is_number, FILE *out)
{
    fputs(is_number ? "<td class=\"n\"" : "<td", out);
    if (isfinite(cell->key) &&
        (cell->text[strspn(cell->text, "0123456789")] || strtod(cell->text, NULL) != cell->key))
        fprintf(out, " data-key=\"%.15g\"", cell->key);
    putc('>', out);
    if (cell->tone != TONE_PLAIN)
        fprintf(out, "<span class=\"%s\">", tones[cell->tone]);
    put_element(out, "", cell->text, cell->tone != TONE_PLAIN ? "</span>" : "");
}

/* HTML lets cells and rows go unclosed, which makes a long table a third smaller. */
static void write_table(const struct grid *table, FILE *out)
{
    if (table->cell_count == 0)
        return;
    fputs("<div class=\"table\"><table>\n<thead><tr>", out);
    for (size_t i = 0; i < table->column_count; i++)
        put_element(out, table->columns[i].is_number ? "<th class=\"n\">" : "<th>",
                    table->columns[i].heading, "</th>");
    fputs("</tr></thead>\n", out);
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count;

        fputs(column == 0 ? "\n<tr>" : "", out);
        write_cell(&table->cells[i], table->columns[column].is_number, out);
    }
    fputs("\n</table></div>\n", out);
}

static void write_notice(const struct block *notice, FILE *out)
{
    fprintf(out, "<p class=\"notice %s\">", tones[notice->tone]);
    put_element(out, "<strong>", notice->label, ":</strong> ");
    put_element(out, "", notice->text, "</p>\n");
}

/* This and the next return the last block that they have written. */
static const struct block *write_verdict(const struct document *document, const struct block *block,
                                         FILE *out)
{
    fprintf(out, "<div class=\"verdict %s\">\n", tones[block->tone]);
    put_element(out, "<h2>", block->text, "</h2>\n");
    while (block->next && (block->next->kind == BLOCK_NOTICE || block->next->kind == BLOCK_GAP))
        if ((block = block->next)->kind == BLOCK_NOTICE)
            write_notice(block, out);
    for (const struct block *fact = document->first; fact; fact = fact->next) {
        if (!fact->headline)
            continue;
        put_element(out, "<dl class=\"figure\"><dt>", fact->label, "</dt>");
        put_element(out, "<dd>", fact->headline, "</dd>");
        put_element(out, "<dd class=\"note\">", fact->remark, "</dd>");
        fputs("</dl>\n", out);
    }
    fputs("</div>\n", out);
    return block;
}

static const struct block *write_facts(const struct block *fact, FILE *out)
{
    fputs("<dl class=\"facts\">\n", out);
    for (;; fact = fact->next) {
        if (*fact->label)
            put_element(out, "<dt>", fact->label, "</dt>");
        fprintf(out, "<dd class=\"%s\">", tones[fact->tone]);
        put_element(out, "", fact->text, "</dd>\n");
        if (!fact->next || fact->next->kind != BLOCK_FACT)
            break;
    }
    fputs("</dl>\n", out);
    return fact;
}

static void write_picture(const struct block *block, FILE *out)
{
    if (block->chart) {
        plot_write(block->chart, out, CHART_IN_PAGE);
    } else if (block->bars) {
        bars_write(block->bars, out);
    } else if (block->heatmap) {
        heatmap_write(block->heatmap, out);
    } else if (block->sparkline.end_ms > 0) {
        put_element(out, "<pre>", block->label, "\n");
        sparkline_write(&block->sparkline, true, 0, out);
        fputs("</pre>\n", out);
    }
}

void page_write(struct document *document, FILE *out)
{
    bool in_fold = false;

    page_open(out, document->title, document->subtitle);
    for (const struct block *block = document->first; block; block = block->next) {
        switch (block->kind) {
        case BLOCK_VERDICT:
            block = write_verdict(document, block, out);
            break;
        case BLOCK_HEADING:
            fputs(in_fold ? "</details>\n" : "", out);
            in_fold = block->folded;
            put_element(out, in_fold ? "<details><summary>" : "<h2>", block->text,
                        in_fold ? "</summary>\n" : "</h2>\n");
            break;
        case BLOCK_FACT:
            block = write_facts(block, out);
            break;
        case BLOCK_PARAGRAPH:
            put_element(out, "<p>", block->text, "</p>\n");
            break;
        case BLOCK_NOTE:
            put_element(out, "<p class=\"note\">", block->text, "</p>\n");
            break;
        case BLOCK_NOTICE:
            write_notice(block, out);
            break;
        case BLOCK_TABLE:
            write_table(&block->table, out);
            break;
        default:
            write_picture(block, out);
        }
    }
    fputs(in_fold ? "</details>\n" : "", out);
    page_close(out);
}
