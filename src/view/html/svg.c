#include "view/html/svg.h"

#include <string.h>

#include "view/html/markup.h"

enum {
    LEGEND_ROW_HEIGHT = 20,
    LEGEND_NAME_WIDTH = 48
};

void svg_open(FILE *out, enum chart_target target, const char *title, int height)
{
    if (target == CHART_AS_FILE)
        fprintf(out,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"",
                SVG_WIDTH, height);
    else
        fputs("<svg", out);
    fprintf(out, " class=\"chart\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"", SVG_WIDTH,
            height);
    markup_text(out, title);
    fputs("\">\n", out);
    if (target == CHART_AS_FILE)
        fprintf(out, "<style><![CDATA[%s]]></style>\n", markup_chart_style);
    fprintf(out, "<rect class=\"paper\" width=\"%d\" height=\"%d\"/>\n", SVG_WIDTH, height);
    svg_text(out, 14, 23, "heading", title, 110);
}

void svg_close(FILE *out)
{
    fputs("</svg>\n", out);
}

void svg_text(FILE *out, double x, double y, const char *classes, const char *text, size_t width)
{
    if (!text)
        return;
    fprintf(out, "<text x=\"%.0f\" y=\"%.0f\" class=\"%s\">", x, y, classes);
    markup_short_text(out, text, width);
    fputs("</text>\n", out);
}

void svg_x_axis(FILE *out, const struct ruler *x, double top, double bottom)
{
    for (size_t i = 0; i < x->tick_count; i++) {
        double place = ruler_place(x, x->ticks[i]);

        fprintf(out, "<path class=\"grid\" d=\"M%.1f %.0fV%.0f\"/>", place, top, bottom + 4);
        svg_text(out, place, bottom + 18, "tick middle", ruler_tick_label(x, i).text, 16);
    }
    svg_text(out, (x->start + x->end) / 2, bottom + 37, "tick middle", x->axis.title, 100);
}

void svg_y_axis(FILE *out, const struct ruler *y)
{
    for (size_t i = 0; i < y->tick_count; i++) {
        double place = ruler_place(y, y->ticks[i]);

        fprintf(out, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>", SVG_LEFT - 4, place, SVG_RIGHT);
        svg_text(out, SVG_LEFT - 8, place + 4, "tick end", ruler_tick_label(y, i).text, 16);
    }
    fputs("<g transform=\"rotate(-90)\">", out);
    svg_text(out, -(y->start + y->end) / 2, 18, "tick middle", y->axis.title, 44);
    fputs("</g>\n", out);
}

void legend_add(struct legend *legend, const char *name, enum colour colour,
                enum series_style style)
{
    if (!name || legend->count == LEGEND_ENTRIES)
        return;
    for (size_t i = 0; i < legend->count; i++)
        if (strcmp(legend->entries[i].name, name) == 0)
            return;

    int width = 40 + SVG_LETTER_WIDTH * (int)strnlen(name, LEGEND_NAME_WIDTH);
    if (legend->rows == 0 || legend->next_x + width > SVG_WIDTH) {
        legend->rows++;
        legend->next_x = SVG_LEFT;
    }
    legend->entries[legend->count++] =
        (__typeof__(*legend->entries)){name, colour, style, legend->next_x, legend->rows - 1};
    legend->next_x += width;
}

int legend_height(const struct legend *legend)
{
    return legend->rows * LEGEND_ROW_HEIGHT;
}

void legend_write(const struct legend *legend, FILE *out)
{
    for (size_t i = 0; i < legend->count; i++) {
        enum series_style style = legend->entries[i].style;
        int x = legend->entries[i].x;
        int y = SVG_TITLE_HEIGHT + 8 + legend->entries[i].row * LEGEND_ROW_HEIGHT;

        fprintf(out, "<g class=\"c%d\">", legend->entries[i].colour);
        if (style == SERIES_DOTS)
            fprintf(out, "<circle class=\"dot\" cx=\"%d\" cy=\"%d\" r=\"5\"/>", x + 10, y);
        else if (style == SERIES_BAND)
            fprintf(out, "<path class=\"shade\" d=\"M%d %dh16v10h-16z\"/>", x, y - 5);
        else
            fprintf(out, "<path class=\"line%s\" d=\"M%d %dh16\"/>",
                    style == SERIES_DASHED ? " dashed" : "", x, y);
        fputs("</g>", out);
        svg_text(out, x + 21, y + 4, "label", legend->entries[i].name, LEGEND_NAME_WIDTH);
    }
}
