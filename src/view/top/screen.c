#include "view/top/screen.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"
#include "view/plain.h"

enum {
    LEAST_NOTE = 16,
    FOOTER_LINES = 2,
    PRINTED_WIDTH = 400,
    PRINTED_ROWS = 20
};

struct canvas {
    const struct top_screen *screen;
    const struct top_view *view;
    struct buffer text;
    int column;
    int line;
};

struct top_rows {
    struct top_row *items; /* the first that were wanted, in order; the caller frees them */
    size_t count;
    size_t total; /* that pass the filter */
};

struct selection {
    const struct top_view *view;
    const char *filter;
    int32_t number; /* the filter, if it is one; else UNKNOWN */
    enum top_column_id column;
    int direction;
    size_t wanted;
    bool is_full; /* the first `wanted` are in order, so the last of them is the one to beat */
    struct top_rows rows;
};

static int compare_by_name(const struct top_row *a, const struct top_row *b)
{
    int order = 0;

    if (a->process)
        order = compare_names(a->process->command, b->process->command);
    else if (a->rank)
        order = compare_names(a->rank->step, b->rank->step);
    if (order == 0 && a->rank)
        order = compare64(a->rank->rank, b->rank->rank);
    return order ? order : compare64((int64_t)a->position, (int64_t)b->position);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct selection *selection = context;
    const struct top_row *a = left;
    const struct top_row *b = right;

    if (selection->column == COLUMN_NAME)
        return selection->direction * compare_by_name(a, b);
    if (!isnan(a->value) != !isnan(b->value))
        return isnan(a->value) ? 1 : -1;
    int order = (a->value < b->value) - (a->value > b->value);

    return order ? selection->direction * order : compare_by_name(a, b);
}

static void keep_best(struct selection *selection)
{
    struct top_rows *rows = &selection->rows;

    if (rows->count > 0)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_rows, selection);
    selection->is_full = rows->count >= selection->wanted;
    if (selection->is_full)
        rows->count = selection->wanted;
}

static bool has_text(const char *text, const char *filter)
{
    return text && strcasestr(text, filter);
}

static bool passes(const struct selection *selection, const struct top_row *row)
{
    const char *filter = selection->filter;

    if (!*filter)
        return true;
    if (row->process)
        return has_text(row->process->command, filter) ||
               (selection->number > 0 && row->process->pid == selection->number);
    if (row->rank && selection->number != UNKNOWN)
        return row->rank->rank == selection->number;
    return has_text(row->host->name, filter) ||
           (row->rank &&
            has_text(step_label(&selection->view->job.steps, row->rank->step), filter));
}

static void offer(struct selection *selection, struct top_row row)
{
    struct top_rows *rows = &selection->rows;

    if (!passes(selection, &row))
        return;
    rows->total++;
    if (selection->column != COLUMN_NAME)
        row.value = top_value(selection->view, &row, selection->column);
    if (selection->is_full &&
        compare_rows(&row, &rows->items[selection->wanted - 1], selection) > 0)
        return;
    *XAPPEND(rows->items, rows->count) = row;
    if (rows->count / 2 >= selection->wanted)
        keep_best(selection);
}

static void offer_ranks(struct selection *selection, struct top_row row, const struct history *only)
{
    const struct processes *processes = only ? &only->extras->processes : NULL;

    for (size_t i = 0; i < row.host->seen->node_count; i++) {
        row.node = row.host->seen->nodes[i];
        for (size_t j = 0; !only && j < row.node->rank_count; j++) {
            row.rank = row.node->ranks[j];
            offer(selection, row);
        }
        for (size_t j = 0; only && only->node == row.node->node && j < processes->count; j++)
            offer(selection,
                  (struct top_row){row.host, row.node, only, &processes->items[j], j, 0});
    }
}

/* Filtered, and sorted only as far as the screen reaches. */
static struct top_rows top_rows_of(const struct top_view *view, const struct top_state *state,
                                   size_t wanted)
{
    const struct top_list *list = &state->lists[state->level];
    const char *rest = list->filter;
    int32_t number = text_take_number(&rest);
    struct selection selection = {.view = view,
                                  .filter = list->filter,
                                  .number = *rest ? (int32_t)UNKNOWN : number,
                                  .column = state->sort,
                                  .direction = state->reversed ? -1 : 1,
                                  .wanted = wanted ? wanted : 1};

    for (size_t i = 0; i < view->host_count; i++) {
        struct top_row row = {.host = &view->hosts[i], .position = i};

        if (state->level == LEVEL_HOSTS)
            offer(&selection, row);
        else if (!list->place.host || list->place.host == row.host->name)
            offer_ranks(&selection, row, list->place.rank);
    }
    keep_best(&selection);
    return selection.rows;
}

/* Add as much as fits in `room` cells, unless `out` is NULL, and return how many that takes. */
static int fit(struct buffer *out, const char *text, int room, bool utf8)
{
    char *clean = plain_clean(text);
    int used = 0;

    for (const char *at = clean; *at;) {
        uint32_t character = 0;
        size_t length = text_decode(at, &character);
        int width = character < 0x80 ? 1 : utf8 ? wcwidth((wchar_t)character) : -1;
        bool shown = length > 0 && width >= 0;

        if (used + (shown ? width : 1) > room)
            break;
        if (out)
            buffer_add(out, shown ? at : "?", shown ? length : 1);
        used += shown ? width : 1;
        at += length ? length : 1;
    }
    free(clean);
    return used;
}

static int width_of(const struct canvas *canvas, const char *text)
{
    return fit(NULL, text, INT16_MAX, canvas->screen->utf8);
}

static void add(struct canvas *canvas, const char *text)
{
    canvas->column +=
        fit(&canvas->text, text, canvas->screen->width - canvas->column, canvas->screen->utf8);
}

static void pad(struct canvas *canvas, int column)
{
    for (; canvas->column < column && canvas->column < canvas->screen->width; canvas->column++)
        buffer_add_text(&canvas->text, " ");
}

static void end_line(struct canvas *canvas, enum top_style style)
{
    const struct top_screen *screen = canvas->screen;

    if (canvas->line < screen->height)
        screen->put(screen->context, canvas->line, style, buffer_text(&canvas->text));
    buffer_clear(&canvas->text);
    canvas->column = 0;
    canvas->line++;
}

static void put_line(struct canvas *canvas, enum top_style style, struct phrase phrase)
{
    add(canvas, phrase.text);
    end_line(canvas, style);
}

static struct phrase job_state(const struct top_view *view)
{
    const struct record *record = view->job.record;

    if (record->running || view->job.ending != ENDING_UNKNOWN ||
        record->end.outcome != OUTCOME_UNKNOWN)
        return format_ending(record, view->job.ending);
    return phrase_of(record_has_end(record) ? "is no longer followed"
                                            : "was cut off, or its writer cannot be seen");
}

static void put_job(struct canvas *canvas)
{
    const struct top_view *view = canvas->view;
    const struct run *run = &view->job.record->run;

    put_line(canvas, STYLE_HEADING,
             phrase_of("The job %s: %s; %.200s", job_state(view).text,
                       format_shape(view->peers, view->hosts_with_peers).text,
                       run->command ? run->command : ""));
    if (view->job.record->running && !view->job.node_count) {
        put_line(canvas, STYLE_PLAIN, phrase_of("Waiting for the first sample"));
        end_line(canvas, STYLE_PLAIN);
        return;
    }
    add(canvas,
        phrase_of("PSS %s %s: %s, peak %s", view->present.sparse ? "in the snapshot at" : "at",
                  format_duration(view->present.time_ms).text,
                  amount_phrase(view->present.now).text, amount_phrase(view->present.peak).text)
            .text);
    if (fabs(view->present.slope) * 60 >= KIB)
        add(canvas,
            phrase_of(", %s ~%s/min", view->present.slope > 0 ? "up" : "down",
                      format_size((int64_t)fmin(fabs(view->present.slope) * 60, 0x1p62)).text)
                .text);
    /* Part of a number would be another number. */
    struct phrase gpu = phrase_of("; GPU %s", amount_phrase(view->present.gpu_now).text);

    if (view->present.gpu_now.bytes > 0 &&
        canvas->column + width_of(canvas, gpu.text) <= canvas->screen->width)
        add(canvas, gpu.text);
    end_line(canvas, STYLE_PLAIN);
    put_line(canvas, STYLE_PLAIN,
             phrase_of("|%s|", top_timeline(view, &view->job.series[SERIES_RANKS].curve,
                                            canvas->screen->width - 2, canvas->screen->utf8)
                                   .text));
}

static void put_warnings(struct canvas *canvas)
{
    const struct top_view *view = canvas->view;
    const struct gap *gap = view->present.missing_ranks;
    struct phrase outside = format_outside_pss(view->present.swap, view->present.hugetlb);

    if (*outside.text)
        put_line(canvas, STYLE_PLAIN, phrase_of("Not in PSS:%s", outside.text + 1));
    if (view->soonest)
        put_line(canvas, STYLE_WARNING,
                 phrase_of("%.255s %s", view->soonest->name, top_forecast(view->soonest).text));
    if (view->present.missing_hosts)
        add(canvas, phrase_of("Missing: %zu host%s. ", view->present.missing_hosts,
                              plural(view->present.missing_hosts))
                        .text);
    if (view->present.stale_hosts)
        add(canvas, phrase_of("Stale: %zu host%s. ", view->present.stale_hosts,
                              plural(view->present.stale_hosts))
                        .text);
    if (view->job.record->damaged)
        add(canvas, "A line of the record is damaged. ");
    if (gap)
        add(canvas, phrase_of("Missing: ranks %.100s%s%.60s: %s", gap->ranks ? gap->ranks : "",
                              gap->launch ? " of " : "", gap->launch ? gap->launch : "", gap->cause)
                        .text);
    else if (view->present.awaited_ranks && !view->present.missing_hosts)
        add(canvas, phrase_of("Not heard from: %zu rank%s.", view->present.awaited_ranks,
                              plural(view->present.awaited_ranks))
                        .text);
    if (canvas->column > 0)
        end_line(canvas, STYLE_WARNING);
    if (canvas->screen->status)
        put_line(canvas, STYLE_WARNING, phrase_of("%s", canvas->screen->status));
}

/* A column that is not shown gets 0. Names share what the figures and a short note leave. */
static void lay_out(const struct canvas *canvas, enum top_level level, const struct top_row *rows,
                    size_t count, int widths[static COLUMN_COUNT])
{
    int spare = canvas->screen->width;
    int names = 0;

    for (enum top_column_id i = 0; i < COLUMN_COUNT; i++) {
        const struct top_column *column = &top_columns[i];
        bool shown =
            column->headings[level] && top_shows(canvas->view, column, canvas->screen->width);

        widths[i] = shown ? column->width : 0;
        spare -= widths[i] ? widths[i] + 1 : 0;
        names += shown && column->is_name;
    }
    for (enum top_column_id i = 0; i < COLUMN_COUNT; i++) {
        if (!top_columns[i].width)
            widths[i] = (int)max64(spare, 0);
        if (!widths[i] || !top_columns[i].is_name)
            continue;
        int64_t longest = widths[i];

        for (size_t j = 0; j < count; j++)
            longest = max64(longest,
                            width_of(canvas, top_text(canvas->view, &rows[j], i, 0, false).text));
        int extra = (int)clamp64((spare - LEAST_NOTE) / max64(names--, 1), 0, longest - widths[i]);

        widths[i] += extra;
        spare -= extra;
    }
}

static void add_cell(struct canvas *canvas, const struct top_column *column, const char *text,
                     int width)
{
    int end = canvas->column + width;

    if (column->is_name) {
        char *name = plain_clip(text, (size_t)width);

        canvas->column +=
            fit(&canvas->text, name, (int)min64(width, canvas->screen->width - canvas->column),
                canvas->screen->utf8);
        free(name);
    } else {
        if (column->width)
            pad(canvas, end - width_of(canvas, text));
        /* Part of a number would be another number. */
        if (!column->width || canvas->column + width_of(canvas, text) <= canvas->screen->width)
            add(canvas, text);
    }
    pad(canvas, end + 1);
}

static void put_table(struct canvas *canvas, const struct top_state *state,
                      const struct top_row *rows, size_t count, const struct top_row *selected)
{
    int widths[COLUMN_COUNT] = {0};

    lay_out(canvas, state->level, rows, count, widths);
    for (enum top_column_id i = 0; i < COLUMN_COUNT; i++) {
        bool falls = (i != COLUMN_NAME) != state->reversed;

        if (widths[i])
            add_cell(canvas, &top_columns[i],
                     phrase_of("%s%s", top_columns[i].headings[state->level],
                               i != state->sort ? ""
                               : falls          ? " v"
                                                : " ^")
                         .text,
                     widths[i]);
    }
    end_line(canvas, STYLE_HEADING);
    for (size_t j = 0; j < count; j++) {
        enum presence is = top_state_of(&rows[j]);

        for (enum top_column_id i = 0; i < COLUMN_COUNT; i++)
            if (widths[i])
                add_cell(canvas, &top_columns[i],
                         top_text(canvas->view, &rows[j], i, widths[i], canvas->screen->utf8).text,
                         widths[i]);
        end_line(canvas, &rows[j] == selected                             ? STYLE_SELECTED
                         : is == PRESENCE_MISSING || is == PRESENCE_STALE ? STYLE_WARNING
                                                                          : STYLE_PLAIN);
    }
}

static struct phrase list_name(const struct top_view *view, const struct top_state *state)
{
    struct top_place place = state->lists[state->level].place;

    if (place.rank)
        return phrase_of("Processes of rank %s on %.100s", top_rank_name(view, place.rank).text,
                         place.host);
    if (place.host)
        return phrase_of("Ranks on %.255s", place.host);
    return phrase_of(state->level == LEVEL_HOSTS ? "Hosts" : "Ranks");
}

static void put_footer(struct canvas *canvas, const struct top_state *state, size_t total,
                       const struct top_row *selected)
{
    static const char *const moves[] = {[LEVEL_HOSTS] = "Enter open  Tab all ranks",
                                        [LEVEL_RANKS] = "Enter open  Esc back",
                                        [LEVEL_PROCESSES] = "Esc back"};
    const struct top_list *list = &state->lists[state->level];
    struct phrase note = selected ? top_note(canvas->view, selected, true) : (struct phrase){""};

    canvas->line = (int)max64(canvas->line, canvas->screen->height - FOOTER_LINES);
    add(canvas, list_name(canvas->view, state).text);
    if (list->filter[0])
        add(canvas, phrase_of(" with '%s'", list->filter).text);
    if (selected)
        add(canvas, phrase_of(": %zu of %zu%s%s", list->cursor + 1, total, note.text[0] ? ", " : "",
                              note.text)
                        .text);
    else
        add(canvas, list->place.rank && !list->filter[0] ? ": one, or none recorded" : ": none");
    end_line(canvas, STYLE_PLAIN);
    put_line(canvas, STYLE_HEADING,
             state->typing
                 ? phrase_of("Filter: %s_  (Enter keeps it, Esc drops it)", list->filter)
                 : phrase_of("q quit  %s  / filter  %s n(ame) m(em) p(eak) r(ate)%s",
                             moves[state->level],
                             state->has_gpu ? "by" : "sort:", state->has_gpu ? " g(pu)" : ""));
}

void top_draw(const struct top_screen *screen, const struct top_view *view, struct top_state *state)
{
    struct canvas canvas = {.screen = screen, .view = view};
    struct top_list *list = &state->lists[state->level];

    state->has_gpu = view->job.record->has_gpu;
    put_job(&canvas);
    put_warnings(&canvas);
    size_t page = (size_t)max64(screen->height - canvas.line - 1 - FOOTER_LINES, 1);
    struct top_rows rows = top_rows_of(view, state, list->cursor + page);

    list->cursor = (size_t)clamp64((int64_t)list->cursor, 0, (int64_t)rows.total - 1);
    list->first =
        (size_t)max64(0, clamp64(min64((int64_t)list->first, (int64_t)(rows.total - page)),
                                 (int64_t)(list->cursor + 1 - page), (int64_t)list->cursor));
    const struct top_row *selected = rows.count ? &rows.items[list->cursor] : NULL;

    put_table(&canvas, state, rows.count ? &rows.items[list->first] : NULL,
              (size_t)min64((int64_t)page, (int64_t)(rows.count - list->first)), selected);
    put_footer(&canvas, state, rows.total, selected);
    state->page = page;
    state->selected = (struct top_place){selected ? selected->host->name : NULL,
                                         selected ? selected->rank : NULL};
    free(rows.items);
    buffer_release(&canvas.text);
}

static void print_line(void *out, int line, enum top_style style, const char *text)
{
    size_t length = strlen(text);

    (void)line;
    (void)style;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    fprintf(out, "%.*s\n", (int)length, text);
}

void top_print(FILE *out, const struct top_view *view, bool utf8)
{
    struct top_screen screen = {PRINTED_WIDTH, INT32_MAX, utf8, NULL, print_line, out};
    struct canvas canvas = {.screen = &screen, .view = view};
    struct top_state state = {0};

    top_press(&state, record_has_end(view->job.record) && !view->present.sparse ? 'p' : 'm');
    put_job(&canvas);
    put_warnings(&canvas);
    for (; state.level < LEVEL_PROCESSES; state.level++) {
        struct top_rows rows = top_rows_of(view, &state, PRINTED_ROWS);

        end_line(&canvas, STYLE_PLAIN);
        put_table(&canvas, &state, rows.items, rows.count, NULL);
        if (rows.total > rows.count)
            put_line(&canvas, STYLE_PLAIN, phrase_of("and %zu more", rows.total - rows.count));
        free(rows.items);
    }
    buffer_release(&canvas.text);
}
