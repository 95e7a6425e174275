#include "view/html/svg.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "view/html/markup.h"
#include "view/plain.h"

enum {
    AXIS_HEIGHT = 46,
    TICK_ROOM = 70,
    X_TICKS = 9,
    Y_TICKS = 6,
    PLOT_PARTS = 10000, /* values are placed in so many parts of the plot, at either width */
    LABEL_LETTERS = 40,
    LEGEND_ROW_HEIGHT = 20,
    LEGEND_LETTERS = 48
};

/* The height is known only at the end, so the caller gets the drawing as a string to free. */
static char *draw(struct svg *svg, svg_painter *paint, const void *chart)
{
    char *drawing;
    size_t length;

    svg->out = must(open_memstream(&drawing, &length));
    paint(svg, chart);
    fprintf(svg->out,
            "<rect class=\"plot\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\"/>"
            "<path class=\"cursor\" d=\"M0 %dV%d\"/>\n",
            svg->left, svg->top, svg->right - svg->left, svg->bottom - svg->top, svg->top,
            svg->bottom);
    if (fclose(svg->out) != 0)
        out_of_memory();
    return drawing;
}

static void write_drawing(FILE *out, struct svg *svg, bool is_file, const char *title,
                          char *drawing)
{
    int height = svg->bottom + AXIS_HEIGHT;

    svg->out = out;
    fprintf(out,
            "<svg%s class=\"chart %s\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
            "role=\"img\" aria-label=\"",
            is_file ? " xmlns=\"http://www.w3.org/2000/svg\"" : "", svg->narrow ? "narrow" : "wide",
            svg->width, height, svg->width, height);
    markup_text(out, title);
    fputs("\">\n", out);
    if (is_file) {
        fprintf(out, "<style><![CDATA[%s]]></style>\n", markup_chart_style);
        fputs("<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n", out);
        svg_text(svg, 14, 23, "heading", title, 110);
    }
    fprintf(out, "%s</svg>\n", drawing);
    free(drawing);
}

void svg_write(FILE *out, bool is_file, const char *title, svg_painter *paint, const void *chart)
{
    struct svg wide = {.width = 960, .left = 92, .right = 930, .top = is_file ? 34 : 0};
    struct svg narrow = {.narrow = true, .width = 360, .left = 66, .right = 334};
    struct json_writer values = {.out = out};

    if (is_file) {
        fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
        write_drawing(out, &wide, true, title, draw(&wide, paint, chart));
        return;
    }
    fputs("<figure><figcaption>", out);
    markup_text(out, title);
    /* The block is data, which a browser never runs. */
    fputs("</figcaption>\n<script type=\"application/json\">", out);
    json_open_array(wide.values = &values, NULL);
    char *drawing = draw(&wide, paint, chart);
    json_close_array(&values);
    fputs("</script>\n", out);
    write_drawing(out, &wide, false, title, drawing);
    write_drawing(out, &narrow, false, title, draw(&narrow, paint, chart));
    fputs("</figure>\n", out);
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

static void put_clean(struct json_writer *json, const char *key, const char *text)
{
    char clean[1024];

    if (text)
        json_put_text(json, key, text_clean(text, clean, sizeof clean));
}

void svg_start_row(struct svg *svg, const char *kind, const char *name)
{
    if (!svg->values)
        return;
    json_open_object(svg->values, NULL);
    json_put_text(svg->values, "kind", kind);
    put_clean(svg->values, "name", name);
    json_close_object(svg->values);
}

void svg_value(struct svg *svg, double x, double y, struct tip tip)
{
    if (!svg->values)
        return;
    json_open_array(svg->values, NULL);
    json_put_int(svg->values, NULL,
                 lround(PLOT_PARTS * (x - svg->left) / (svg->right - svg->left)));
    json_put_int(svg->values, NULL, lround(PLOT_PARTS * (y - svg->top) / (svg->bottom - svg->top)));
    for (size_t i = 0; i < COUNT_OF(tip.lines); i++)
        put_clean(svg->values, NULL, tip.lines[i]);
    json_close_array(svg->values);
}

void svg_title(struct svg *svg, struct tip tip)
{
    fputs("<title>", svg->out);
    for (size_t i = 0; i < COUNT_OF(tip.lines); i++) {
        fputs(i > 0 && tip.lines[i - 1] && tip.lines[i] ? "\n" : "", svg->out);
        markup_text(svg->out, tip.lines[i]);
    }
    fputs("</title>", svg->out);
}

void svg_rule(struct svg *svg, enum colour colour, double from_x, double from_y, double to_x,
              double to_y, struct tip tip)
{
    fprintf(svg->out, "<g class=\"c%d\">", colour);
    svg_title(svg, tip);
    svg_value(svg, (from_x + to_x) / 2, (from_y + to_y) / 2, tip);
    fprintf(svg->out, "<path class=\"rule\" d=\"M%.1f %.1fL%.1f %.1f\"/>", from_x, from_y, to_x,
            to_y);
    if (from_x == to_x)
        svg_label(svg, to_x, to_y + 13, SVG_RULE_LINES, tip.lines[0]);
    else
        svg_label(svg, from_y == to_y ? from_x : to_x, to_y - 5, 2, tip.lines[0]);
    fputs("</g>\n", svg->out);
}

/* Both drawings have the same range, but a narrow one may have room for only some of its ticks. */
void svg_x_axis(struct svg *svg, const struct ruler *ruler)
{
    const struct ruler *x = &svg->x;

    svg->x = *ruler;
    ruler_fit(&svg->x, svg->left, svg->right, X_TICKS);
    int64_t stride = 1 + TICK_ROOM * (x->last_tick - x->first_tick) / (svg->right - svg->left);

    for (int64_t i = x->first_tick; i <= x->last_tick; i++) {
        double place = ruler_tick_place(x, i);
        struct label label = ruler_tick_label(x, i);
        double half = SVG_LETTER_WIDTH * (double)strlen(label.text) / 2;

        if (i % stride != 0)
            continue;
        fprintf(svg->out, "<path class=\"grid\" d=\"M%.1f %dV%d\"/>", place, svg->top,
                svg->bottom + 4);
        svg_text(svg, fmin(fmax(place, half), svg->width - half), svg->bottom + 18, "tick middle",
                 label.text, 16);
    }
    svg_text(svg, (svg->left + svg->right) / 2.0, svg->bottom + 37, "tick middle",
             ruler->axis.title, svg->narrow ? 44 : 100);
}

void svg_y_axis(struct svg *svg, const struct ruler *ruler)
{
    svg->y = *ruler;
    ruler_fit(&svg->y, svg->bottom, svg->top, Y_TICKS);
    for (int64_t i = svg->y.first_tick; i <= svg->y.last_tick; i++) {
        double place = ruler_tick_place(&svg->y, i);

        fprintf(svg->out, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>", svg->left - 4, place,
                svg->right);
        svg_text(svg, svg->left - 6, place + 4, "tick end", ruler_tick_label(&svg->y, i).text, 16);
    }
    if (svg->narrow) {
        svg_text(svg, 8, svg->top - 14, "tick", ruler->axis.title, 44);
        return;
    }
    fputs("<g transform=\"rotate(-90)\">", svg->out);
    svg_text(svg, -(svg->top + svg->bottom) / 2.0, 18, "tick middle", ruler->axis.title, 44);
    fputs("</g>\n", svg->out);
}

void svg_add_key(struct svg *svg, const char *name, enum colour colour, enum series_style style)
{
    for (size_t i = 0; i < svg->key_count; i++)
        name = text_equal(svg->key_names[i], name) ? NULL : name;
    if (!name || svg->key_count == SVG_MAX_KEYS)
        return;
    svg->key_names[svg->key_count] = name;
    svg->keys[svg->key_count++] = (struct legend_key){colour, style};
}

void svg_legend(struct svg *svg)
{
    FILE *out = svg->out;
    int x = svg->width;

    for (size_t i = 0; i < svg->key_count; i++) {
        enum series_style style = svg->keys[i].style;
        char *name = plain_clip_among(svg->key_names, svg->key_count, i, LEGEND_LETTERS);
        int width = 36 + SVG_LETTER_WIDTH * (int)strnlen(svg->key_names[i], LEGEND_LETTERS);

        if (x + width > svg->width) {
            svg->top += LEGEND_ROW_HEIGHT;
            x = svg->narrow ? 8 : svg->left;
        }
        int y = svg->top - 10;

        fprintf(out, "<g class=\"c%d\">", svg->keys[i].colour);
        svg_title(svg, (struct tip){{svg->key_names[i]}});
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
        x += width;
    }
}
