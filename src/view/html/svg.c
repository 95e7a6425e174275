#include "view/html/svg.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "view/html/markup.h"
#include "view/plain.h"

enum {
    LABEL_LETTERS = 40,
    LEGEND_ROW_HEIGHT = 20,
    LEGEND_LETTERS = 48
};

static const struct svg wide = {.width = SVG_WIDE, .left = 92, .right = 930};
static const struct svg narrow = {.narrow = true, .width = SVG_NARROW, .left = 66, .right = 334};

static void draw(struct svg svg, FILE *out, const char *title, svg_painter *paint,
                 const void *chart)
{
    svg.out = out;
    svg.title = title;
    paint(&svg, chart);
    fputs("</svg>\n", out);
}

void svg_write_figure(FILE *out, const char *title, svg_painter *paint, const void *chart)
{
    fputs("<figure><figcaption>", out);
    markup_text(out, title);
    fputs("</figcaption>\n", out);
    draw(wide, out, title, paint, chart);
    draw(narrow, out, title, paint, chart);
    fputs("</figure>\n", out);
}

void svg_write_file(FILE *out, const char *title, svg_painter *paint, const void *chart)
{
    struct svg file = wide;

    file.is_file = true;
    file.top = 34;
    draw(file, out, title, paint, chart);
}

void svg_open(struct svg *svg, int height)
{
    if (svg->is_file)
        fprintf(svg->out,
                "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"",
                svg->width, height);
    else
        fputs("<svg", svg->out);
    fprintf(svg->out, " class=\"chart %s\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"",
            svg->narrow ? "narrow" : "wide", svg->width, height);
    markup_text(svg->out, svg->title);
    fputs("\">\n", svg->out);
    if (!svg->is_file)
        return;
    fprintf(svg->out, "<style><![CDATA[%s]]></style>\n", markup_chart_style);
    fprintf(svg->out, "<rect class=\"paper\" width=\"%d\" height=\"%d\"/>\n", svg->width, height);
    svg_text(svg, 14, 23, "heading", svg->title, 110);
}

void svg_text(struct svg *svg, double x, double y, const char *classes, const char *text,
              size_t letters)
{
    if (!text)
        return;
    fprintf(svg->out, "<text x=\"%.0f\" y=\"%.0f\" class=\"%s\">", x, y, classes);
    markup_short_text(svg->out, text, letters);
    fputs("</text>\n", svg->out);
}

void svg_open_group(struct svg *svg, enum colour colour, const char *name, const char *value)
{
    fprintf(svg->out, "<g class=\"c%d\"><title>", colour);
    markup_text(svg->out, name);
    fprintf(svg->out, "%s%s</title>", value ? "\n" : "", value ? value : "");
}

static bool take_place(struct svg *svg, struct label_place place)
{
    if (place.left < 0 || place.right > svg->width || svg->label_count == SVG_MAX_LABELS)
        return false;
    for (const struct label_place *other = svg->labels; other < svg->labels + svg->label_count;
         other++)
        if (other->left < place.right && place.left < other->right &&
            fabs(other->y - place.y) < SVG_LINE_HEIGHT - 2)
            return false;
    svg->labels[svg->label_count++] = place;
    return true;
}

bool svg_label(struct svg *svg, double x, double y, int lines, const char *label)
{
    size_t room = (size_t)(fmax(x, svg->width - x) - 10) / SVG_LETTER_WIDTH;
    size_t letters = room < LABEL_LETTERS ? room : LABEL_LETTERS;
    char *clipped = plain_clip(label, letters);

    letters = plain_length(clipped);
    double width = 10 + SVG_LETTER_WIDTH * (double)letters;
    bool placed = false;

    for (int attempt = 0; letters > 0 && !placed && attempt < 2 * lines; attempt++) {
        bool leftwards = attempt % 2;
        int line = attempt / 2;
        double left = leftwards ? x - width : x, base = y + SVG_LINE_HEIGHT * line;

        if (take_place(svg, (struct label_place){left, left + width, base})) {
            svg_text(svg, x + (leftwards ? -7 : 7), base,
                     leftwards ? "label halo end" : "label halo", clipped, letters);
            placed = true;
        }
    }
    free(clipped);
    return placed;
}

void svg_fit_x(const struct svg *svg, struct ruler *x, double start, double end)
{
    ruler_fit(x, start, end, !svg->narrow ? 9 : x->axis.unit == AXIS_MILLISECONDS ? 5 : 3);
}

void svg_x_axis(struct svg *svg, const struct ruler *x, double top, double bottom)
{
    double free_from = 0;

    for (size_t i = 0; i < x->tick_count; i++) {
        double place = ruler_place(x, x->ticks[i]);
        struct label label = ruler_tick_label(x, i);
        double half = SVG_LETTER_WIDTH * (double)strlen(label.text) / 2;
        double middle = fmin(fmax(place, half), svg->width - half);

        fprintf(svg->out, "<path class=\"grid\" d=\"M%.1f %.0fV%.0f\"/>", place, top, bottom + 4);
        if (middle - half < free_from)
            continue;
        svg_text(svg, middle, bottom + 18, "tick middle", label.text, 16);
        free_from = middle + half + 2;
    }
    svg_text(svg, (x->start + x->end) / 2, bottom + 37, "tick middle", x->axis.title,
             svg->narrow ? 44 : 100);
}

void svg_y_axis(struct svg *svg, const struct ruler *y)
{
    for (size_t i = 0; i < y->tick_count; i++) {
        double place = ruler_place(y, y->ticks[i]);

        fprintf(svg->out, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>", svg->left - 4, place,
                svg->right);
        svg_text(svg, svg->left - 6, place + 4, "tick end", ruler_tick_label(y, i).text, 16);
    }
    if (svg->narrow) {
        svg_text(svg, 8, y->end - 14, "tick", y->axis.title, 44);
        return;
    }
    fputs("<g transform=\"rotate(-90)\">", svg->out);
    svg_text(svg, -(y->start + y->end) / 2, 18, "tick middle", y->axis.title, 44);
    fputs("</g>\n", svg->out);
}

void legend_add(struct legend *legend, const struct svg *svg, const char *name, enum colour colour,
                enum series_style style)
{
    if (!name || legend->count == LEGEND_ENTRIES)
        return;
    for (size_t i = 0; i < legend->count; i++)
        if (strcmp(legend->names[i], name) == 0)
            return;

    int width = 36 + SVG_LETTER_WIDTH * (int)strnlen(name, LEGEND_LETTERS);
    if (legend->count == 0 || legend->next_x + width > svg->width) {
        legend->height += LEGEND_ROW_HEIGHT;
        legend->next_x = svg->narrow ? 8 : svg->left;
    }
    legend->names[legend->count] = name;
    legend->entries[legend->count++] = (__typeof__(*legend->entries)){
        colour, style, legend->next_x, svg->top + legend->height - 10};
    legend->next_x += width;
}

void legend_write(const struct legend *legend, struct svg *svg)
{
    FILE *out = svg->out;

    for (size_t i = 0; i < legend->count; i++) {
        enum series_style style = legend->entries[i].style;
        int x = legend->entries[i].x, y = legend->entries[i].y;
        char *name = plain_clip_among(legend->names, legend->count, i, LEGEND_LETTERS);

        svg_open_group(svg, legend->entries[i].colour, legend->names[i], NULL);
        if (style == SERIES_DOTS)
            fprintf(out, "<circle class=\"key dot\" cx=\"%d\" cy=\"%d\" r=\"5\"/>", x + 10, y);
        else if (style >= SERIES_BAND)
            fprintf(out, "<path class=\"key shade\" d=\"M%d %dh16v10h-16z\"/>", x, y - 5);
        else
            fprintf(out, "<path class=\"key line%s\" d=\"M%d %dh16\"/>",
                    style == SERIES_DASHED ? " dashed" : "", x, y);
        svg_text(svg, x + 21, y + 4, "label", name, LEGEND_LETTERS);
        fputs("</g>", out);
        free(name);
    }
}
