/* A document as one HTML page that works offline. Its style and scripts are inline, and its
 * Content-Security-Policy allows nothing else: no request, no other script, no style attribute. */
#include "view/writer.h"

#include <math.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "view/html/markup.h"

static const unsigned char style[] = {
#include "src/view/html/page.css.inc"
};
static const unsigned char script[] = {
#include "src/view/html/page.js.inc"
};

static const char *const tones[] = {
    [TONE_PLAIN] = "plain", [TONE_GOOD] = "good", [TONE_WARNING] = "warning", [TONE_BAD] = "bad"};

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

static void write_head(FILE *out, const char *title, const char *subtitle)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "base-uri 'none'; form-action 'none'; style-src",
          out);
    put_hash(out, markup_chart_style);
    put_hash(out, style);
    fputs("; script-src", out);
    put_hash(out, script);
    fputs("\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n", out);
    put_element(out, "<title>", title, "</title>\n");
    fprintf(out, "<style>%s</style>\n<style>%s</style>\n", markup_chart_style, style);
    fprintf(out, "<script>%s</script>\n</head>\n<body>\n", script);
    put_element(out, "<h1>", title, "</h1>\n");
    put_element(out, "<p class=\"subtitle\">", subtitle, "</p>\n");
}

/* A cell of digits alone is its own key. */
static void write_cell(const struct grid_cell *cell, bool is_number, FILE *out)
{
    fputs(is_number ? "<td class=\"n\"" : "<td", out);
    if (isfinite(cell->key) &&
        (cell->text[strspn(cell->text, "0123456789")] || strtod(cell->text, NULL) != cell->key))
        fprintf(out, " data-key=\"%.15g\"", cell->key);
    putc('>', out);
    if (cell->link)
        fprintf(out, "<a href=\"#chart%u\">", cell->link);
    if (cell->tone != TONE_PLAIN)
        fprintf(out, "<span class=\"%s\">", tones[cell->tone]);
    put_element(out, "", cell->text, cell->tone != TONE_PLAIN ? "</span>" : "");
    fputs(cell->link ? "</a>" : "", out);
}

/* HTML lets cells and rows go unclosed, which makes a long table a third smaller. */
static void write_table(const struct grid *table, FILE *out)
{
    static const char *const rows[] = {[ROW_PLAIN] = "\n<tr>",
                                       [ROW_FOLDED] = "\n<tr hidden>",
                                       [ROW_REST] = "\n<tr class=\"rest\">",
                                       [ROW_TOTAL] = "\n<tr class=\"total\">"};

    if (table->cell_count == 0 || table->column_count == 0)
        return;
    fputs("<div class=\"table\"><table>\n<thead><tr>", out);
    for (size_t i = 0; i < table->column_count; i++)
        put_element(out, table->columns[i].is_number ? "<th class=\"n\">" : "<th>",
                    table->columns[i].heading, "</th>");
    fputs("</tr></thead>\n", out);
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count;

        fputs(column == 0 ? rows[table->cells[i].role] : "", out);
        write_cell(&table->cells[i], table->columns[column].is_number, out);
    }
    fputs("\n</table></div>\n", out);
}

static void write_notice(const struct block *notice, FILE *out)
{
    if (notice->kind == BLOCK_COMMAND) {
        put_element(out, "<pre class=\"command\">", notice->text, "</pre>\n");
        return;
    }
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
    while (block->next && (block->next->kind == BLOCK_NOTICE || block->next->kind == BLOCK_GAP ||
                           block->next->kind == BLOCK_COMMAND))
        if ((block = block->next)->kind != BLOCK_GAP)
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
        chart_write(block->chart, false, out);
    } else if (block->markup) {
        fputs(block->markup, out);
    } else if (block->flame) {
        fprintf(out,
                "<figure class=\"flame\"><script type=\"application/json\">%s</script></figure>\n",
                block->flame);
    } else if (block->sparkline.end_ms > 0) {
        put_element(out, "<pre>", block->label, "\n");
        sparkline_write(&block->sparkline, true, 0, out);
        fputs("</pre>\n", out);
    }
}

void page_write(const struct document *document, FILE *out)
{
    bool in_fold = false;
    unsigned charts = 0;

    write_head(out, document->title, document->subtitle);
    for (const struct block *block = document->first; block; block = block->next) {
        switch (block->kind) {
        case BLOCK_VERDICT:
            block = write_verdict(document, block, out);
            break;
        case BLOCK_HEADING:
        case BLOCK_FOLD_END:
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
        case BLOCK_COMMAND:
            write_notice(block, out);
            break;
        case BLOCK_TABLE:
            write_table(&block->table, out);
            break;
        default:
            if (block->chart)
                fprintf(out, "<a id=\"chart%u\"></a>", ++charts);
            write_picture(block, out);
        }
    }
    fputs(in_fold ? "</details>\n" : "", out);
    fputs("<footer>Written by memprofile. Sizes are powers of 1024.</footer>\n</body>\n</html>\n",
          out);
}
