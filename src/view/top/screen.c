/* The text of the live view. */
#include "view/top/top.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/buffer.h"
#include "base/text.h"
#include "view/phrase.h"
#include "view/plain.h"
#include "view/sparkline.h"

enum {
    GPU_ROOM = 10, /* by which the GPU's column puts off the lesser ones */
    LEAST_NOTE = 16,
    FULL_NOTES = 130, /* the narrowest screen that has room for them */
    FOOTER_LINES = 2,
    PRINTED_WIDTH = 400,
    PRINTED_ROWS = 20
};

static const struct column {
    const char *headings[LEVEL_COUNT]; /* NULL at a level that lacks it */
    int width;                         /* a name's least; 0 for what is left of the line */
    int needs;                         /* the narrowest screen that has it */
    bool is_gpu;                       /* only a job with a GPU has it */
    bool is_name;                      /* it is set to the left, and widens to fit */
} columns[COLUMN_COUNT] = {
    [COLUMN_NAME] = {{"Host", "Rank", "Process"}, 7, .is_name = true},
    [COLUMN_HOST] = {{NULL, "Host", NULL}, 4, .needs = 60, .is_name = true},
    [COLUMN_RANKS] = {{"Ranks", NULL, NULL}, 5, .needs = 70},
    [COLUMN_PID] = {{NULL, NULL, "PID"}, 7, .needs = 50},
    [COLUMN_NOW] = {{"Now", "Now", "Now"}, .width = 11},
    [COLUMN_PEAK] = {{"Peak", "Peak", "Peak"}, .width = 11},
    [COLUMN_RATE] = {{"~Per min", "~Per min", "~Per min"}, 10, .needs = 56},
    [COLUMN_GPU] = {{"GPU now", "GPU now", NULL}, 10, .needs = 44, .is_gpu = true},
    [COLUMN_GPU_PEAK] = {{"GPU peak", "GPU peak", NULL}, 10, .needs = 100, .is_gpu = true},
    [COLUMN_TIMELINE] = {{"Timeline", "Timeline", NULL}, 10, .needs = 76},
    [COLUMN_NOTE] = {{"", "", ""}, .width = 0},
};

struct canvas {
    const struct top_screen *screen;
    const struct top_view *view;
    FILE *out; /* takes the lines in place of the screen, unless NULL */
    struct buffer text;
    int column;
    int line;
};

/* The texts of one line of a table. */
struct cells {
    struct phrase of[COLUMN_COUNT];
};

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

PRINTF_LIKE(2, 3) static void add(struct canvas *canvas, const char *format, ...)
{
    char *text;

    FORMAT_ARGUMENTS(text, format);
    canvas->column +=
        fit(&canvas->text, text, canvas->screen->width - canvas->column, canvas->screen->utf8);
    free(text);
}

/* Part of a number would be another number. */
static void add_whole(struct canvas *canvas, const char *text)
{
    if (canvas->column + width_of(canvas, text) <= canvas->screen->width)
        add(canvas, "%s", text);
}

static void pad(struct canvas *canvas, int column)
{
    for (; canvas->column < column && canvas->column < canvas->screen->width; canvas->column++)
        buffer_add_text(&canvas->text, " ");
}

static void end_line(struct canvas *canvas, enum top_style style)
{
    const char *text = buffer_text(&canvas->text);
    size_t length = strlen(text);

    while (length > 0 && text[length - 1] == ' ')
        length--;
    if (canvas->out)
        fprintf(canvas->out, "%.*s\n", (int)length, text);
    else if (canvas->line < canvas->screen->height)
        canvas->screen->put(canvas->line, style, text);
    buffer_clear(&canvas->text);
    canvas->column = 0;
    canvas->line++;
}

#define put_line(canvas, style, ...) (add(canvas, __VA_ARGS__), end_line(canvas, style))

/* In `width` cells, from the launch until now, on a scale from 0 to its own highest. */
static struct phrase timeline_text(const struct canvas *canvas, struct curve curve, int width)
{
    int64_t now_ms = canvas->view->present.time_ms;
    size_t count = (size_t)clamp64(width, 1, SPARKLINE_CELLS);
    struct phrase text = {""};
    char *end = text.text;

    /* What a host last said holds until it is stale. */
    curve.known_ms = max64(curve.known_ms, now_ms - now_ms / 4);
    struct sparkline line = sparkline_of(&curve, now_ms, count);

    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, sparkline_glyph(line.levels[i], canvas->screen->utf8));
    return text;
}

/* "3", with its step if the job has several. */
static struct phrase rank_text(const struct top_view *view, const struct history *rank)
{
    const char *step =
        view->job.record->step_count > 1 ? job_step_label(&view->job, rank->step) : NULL;

    return phrase_of("%" PRId32 "%s%.200s", rank->rank, step ? " of " : "", step ? step : "");
}

static struct phrase name_text(const struct top_view *view, const struct top_row *row)
{
    const struct process_use *process = row->process;

    if (process && process->pid == UNKNOWN)
        return process->count > 0 ? phrase_of("%" PRId32 " more", process->count)
                                  : phrase_of("the rest");
    if (process)
        return phrase_of("%s", process->command ? process->command : "-");
    return row->rank ? rank_text(view, row->rank) : phrase_of("%s", row->host->name);
}

static struct phrase amount_text(struct amount amount)
{
    return phrase_of("%s%s", amount.bytes >= 0 && amount.partial ? ">" : "",
                     format_figure(amount.bytes, amount.estimated, false).text);
}

static struct label minute_size(double rate)
{
    return format_size((int64_t)fmin(fabs(rate) * 60, 0x1p62));
}

static struct phrase rate_text(double rate)
{
    if (!(fabs(rate) * 60 >= KIB))
        return phrase_of(isnan(rate) ? "-" : "0");
    return phrase_of("%c%s", rate > 0 ? '+' : '-', minute_size(rate).text);
}

/* Of one that has a time: "reaches its reservation in about 40 minutes", or "full in ~40 min". */
static struct phrase forecast_text(const struct forecast *forecast, bool in_full)
{
    struct label limit = format_size(forecast->room.limit);
    struct phrase left = rough_time(forecast->left_ms, in_full);

    if (!in_full)
        return forecast->left_ms ? phrase_of("full in %s", left.text) : phrase_of("full");
    if (forecast->left_ms == 0)
        return phrase_of("has reached %s (%s)", allowance_name(&forecast->room), limit.text);
    return phrase_of("reaches %s in %s (%s)", allowance_name(&forecast->room), left.text,
                     limit.text);
}

static struct phrase outside_text(const char *start, int64_t swap, int64_t hugetlb)
{
    struct phrase sizes = format_outside_pss(swap, hugetlb);

    return *sizes.text ? phrase_of("%s%s", start, sizes.text + strlen(", ")) : sizes;
}

/* What is to be said of a row, at length or for its column; or nothing. */
static struct phrase note_text(const struct top_view *view, const struct top_row *row, bool in_full)
{
    const struct job_host *host = row->host->seen;
    const struct history *rank = row->rank;
    const char *cause =
        row->use.state == PRESENCE_MISSING ? row->host->use.problem : row->use.problem;

    if (row->use.state == PRESENCE_STALE)
        return phrase_of(in_full ? "stale: last heard %s ago" : "stale %s",
                         format_duration(view->present.time_ms - host->heard_ms).text);
    if (row->use.state == PRESENCE_WAITING)
        return phrase_of(host->node_count && host->heard_ms == UNKNOWN ? "no ranks"
                                                                       : "no sample yet");
    if (row->use.state == PRESENCE_ENDED)
        return phrase_of("ended");
    if (row->use.state == PRESENCE_MISSING || cause)
        return phrase_of("%s%s%s",
                         row->use.state == PRESENCE_MISSING ? "missing"
                         : row->use.now.bytes < 0           ? "unreadable"
                                                            : "partly read",
                         in_full && cause ? ": " : "", in_full && cause ? cause : "");
    if (row->process)
        return (struct phrase){""};
    if (!rank)
        return row->host->forecast.left_ms == UNKNOWN
                   ? outside_text("", host->swap, host->hugetlb)
                   : forecast_text(&row->host->forecast, in_full);
    if (rank->extras->gpu && rank->extras->gpu->growth > 0)
        return phrase_of(rank->growth > 0 ? "both growing" : "GPU growing");
    return rank->growth > 0 ? phrase_of("growing")
                            : outside_text("peak ", rank->extras->swap, rank->extras->hugetlb);
}

static struct cells cells_of(const struct canvas *canvas, const struct top_row *row)
{
    const struct top_host *host = row->host;
    int32_t pid = row->process ? row->process->pid : 0;
    SCOPED(curve) curve =
        row->rank ? history_curve(row->rank) : job_host_curve(host->seen, SERIES_RANKS);

    return (struct cells){{
        [COLUMN_NAME] = name_text(canvas->view, row),
        [COLUMN_HOST] = phrase_of("%s", host->name),
        [COLUMN_RANKS] = host->seen->node_count ? phrase_of("%zu", host->peers) : phrase_of("-"),
        [COLUMN_PID] = pid > 0 ? phrase_of("%" PRId32, pid) : phrase_of("-"),
        [COLUMN_NOW] = amount_text(row->use.now),
        [COLUMN_PEAK] = amount_text(row->use.peak),
        [COLUMN_RATE] = rate_text(row->use.rate),
        [COLUMN_GPU] = amount_text(row->use.gpu_now),
        [COLUMN_GPU_PEAK] = amount_text(row->use.gpu_peak),
        [COLUMN_TIMELINE] = timeline_text(canvas, curve, columns[COLUMN_TIMELINE].width),
        [COLUMN_NOTE] = note_text(canvas->view, row, canvas->screen->width >= FULL_NOTES),
    }};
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
    const struct job_present *present = &view->present;
    const char *command = view->job.record->run.command;

    put_line(canvas, STYLE_HEADING, "The job %s: %s; %.200s", job_state(view).text,
             format_shape(view->peers, view->hosts_with_peers).text, command ? command : "");
    if (view->job.record->running && !view->job.node_count) {
        put_line(canvas, STYLE_PLAIN, "Waiting for the first sample");
        end_line(canvas, STYLE_PLAIN);
        return;
    }
    add(canvas, "PSS %s %s: %s, peak %s", present->sparse ? "in the snapshot at" : "at",
        format_duration(present->time_ms).text, amount_phrase(present->now).text,
        amount_phrase(present->peak).text);
    if (fabs(present->slope) * 60 >= KIB)
        add(canvas, ", %s ~%s/min", present->slope > 0 ? "up" : "down",
            minute_size(present->slope).text);
    if (present->gpu_now.bytes > 0)
        add_whole(canvas, phrase_of("; GPU %s", amount_phrase(present->gpu_now).text).text);
    end_line(canvas, STYLE_PLAIN);
    put_line(canvas, STYLE_PLAIN, "|%s|",
             timeline_text(canvas, view->job.series[SERIES_RANKS].curve, canvas->screen->width - 2)
                 .text);
}

static void put_warnings(struct canvas *canvas)
{
    const struct top_host *soonest = canvas->view->soonest;
    const struct job_present *present = &canvas->view->present;
    const struct gap *gap = present->missing_ranks;
    struct phrase outside = outside_text("Not in PSS: ", present->swap, present->hugetlb);

    if (*outside.text)
        put_line(canvas, STYLE_PLAIN, "%s", outside.text);
    if (soonest)
        put_line(canvas, STYLE_WARNING, "%.255s %s", soonest->name,
                 forecast_text(&soonest->forecast, true).text);
    if (present->missing_hosts)
        add(canvas, "Missing: %zu host%s. ", present->missing_hosts,
            plural(present->missing_hosts));
    if (present->stale_hosts)
        add(canvas, "Stale: %zu host%s. ", present->stale_hosts, plural(present->stale_hosts));
    if (canvas->view->job.record->damaged)
        add(canvas, "A line of the record is damaged. ");
    if (gap)
        add(canvas, "Missing: ranks %.100s%s%.60s: %s", gap->ranks ? gap->ranks : "",
            gap->launch ? " of " : "", gap->launch ? gap->launch : "", gap->cause);
    else if (present->awaited_ranks && !present->missing_hosts)
        add(canvas, "Not heard from: %zu rank%s.", present->awaited_ranks,
            plural(present->awaited_ranks));
    if (canvas->column > 0)
        end_line(canvas, STYLE_WARNING);
    if (canvas->screen->status)
        put_line(canvas, STYLE_WARNING, "%s", canvas->screen->status);
}

/* A column that is not shown gets 0. Names share what the figures and a short note leave. */
static void lay_out(const struct canvas *canvas, enum top_level level, const struct cells *rows,
                    size_t count, int widths[static COLUMN_COUNT])
{
    bool has_gpu = canvas->view->job.record->has_gpu;
    int spare = canvas->screen->width, names = 0;

    for (enum top_column i = 0; i < COLUMN_NOTE; i++) {
        const struct column *column = &columns[i];
        int needs = column->needs + (has_gpu && column->needs && !column->is_gpu ? GPU_ROOM : 0);

        if (!column->headings[level] || (column->is_gpu && !has_gpu) ||
            needs > canvas->screen->width)
            continue;
        widths[i] = column->width;
        spare -= column->width + 1;
        names += column->is_name;
    }
    for (enum top_column i = COLUMN_NAME; names > 0; i++) { /* they are the first */
        int64_t longest = widths[i];

        for (size_t j = 0; j < count; j++)
            longest = max64(longest, width_of(canvas, rows[j].of[i].text));
        int extra = (int)clamp64((spare - LEAST_NOTE) / names--, 0, longest - widths[i]);

        widths[i] += extra;
        spare -= extra;
    }
    widths[COLUMN_NOTE] = (int)max64(spare, 0);
}

static void put_cells(struct canvas *canvas, const struct cells *cells, const int *widths,
                      enum top_style style)
{
    for (enum top_column i = 0; i < COLUMN_COUNT; i++) {
        const char *text = cells->of[i].text;
        int end = canvas->column + widths[i];

        if (widths[i] == 0)
            continue;
        if (columns[i].is_name) {
            char *name = plain_clip(text, (size_t)widths[i]);

            canvas->column +=
                fit(&canvas->text, name, (int)min64(end, canvas->screen->width) - canvas->column,
                    canvas->screen->utf8);
            free(name);
        } else if (i == COLUMN_NOTE) {
            add(canvas, "%s", text);
        } else {
            pad(canvas, end - width_of(canvas, text));
            add_whole(canvas, text);
        }
        pad(canvas, end + 1);
    }
    end_line(canvas, style);
}

static void put_table(struct canvas *canvas, const struct top_state *state,
                      const struct top_row *rows, size_t count, const struct top_row *selected)
{
    struct cells *cells = xcalloc(count, sizeof *cells), headings = {0};
    const char *order = (state->sort != COLUMN_NAME) != state->reversed ? " v" : " ^";
    int widths[COLUMN_COUNT] = {0};

    for (size_t i = 0; i < count; i++)
        cells[i] = cells_of(canvas, &rows[i]);
    lay_out(canvas, state->level, cells, count, widths);
    for (enum top_column i = 0; i < COLUMN_COUNT; i++)
        if (widths[i])
            headings.of[i] =
                phrase_of("%s%s", columns[i].headings[state->level], i == state->sort ? order : "");
    put_cells(canvas, &headings, widths, STYLE_HEADING);
    for (size_t i = 0; i < count; i++) {
        bool is_lost = rows[i].use.state == PRESENCE_MISSING || rows[i].use.state == PRESENCE_STALE;

        put_cells(canvas, &cells[i], widths,
                  &rows[i] == selected ? STYLE_SELECTED
                  : is_lost            ? STYLE_WARNING
                                       : STYLE_PLAIN);
    }
    free(cells);
}

static void put_footer(struct canvas *canvas, const struct top_state *state, size_t total,
                       const struct top_row *selected)
{
    static const char *const moves[] = {[LEVEL_HOSTS] = "Enter open  Tab all ranks",
                                        [LEVEL_RANKS] = "Enter open  Esc back",
                                        [LEVEL_PROCESSES] = "Esc back"};
    const struct top_list *list = &state->lists[state->level];
    struct phrase note = selected ? note_text(canvas->view, selected, true) : (struct phrase){""};
    bool has_gpu = canvas->view->job.record->has_gpu;

    canvas->line = (int)max64(canvas->line, canvas->screen->height - FOOTER_LINES);
    if (list->place.rank)
        add(canvas, "Processes of rank %s", rank_text(canvas->view, list->place.rank).text);
    else
        add(canvas, state->level == LEVEL_HOSTS ? "Hosts" : "Ranks");
    if (list->place.host)
        add(canvas, " on %.255s", list->place.host);
    if (list->filter[0])
        add(canvas, " with '%s'", list->filter);
    if (selected)
        add(canvas, ": %zu of %zu%s%s", list->cursor + 1, total, *note.text ? ", " : "", note.text);
    else
        add(canvas, list->place.rank && !list->filter[0] ? ": one, or none recorded" : ": none");
    end_line(canvas, STYLE_PLAIN);
    if (state->typing)
        put_line(canvas, STYLE_HEADING, "Filter: %s_  (Enter keeps it, Esc drops it)",
                 list->filter);
    else
        put_line(canvas, STYLE_HEADING, "q quit  %s  / filter  %s n(ame) m(em) p(eak) r(ate)%s",
                 moves[state->level], has_gpu ? "by" : "sort:", has_gpu ? " g(pu)" : "");
}

void top_draw(const struct top_screen *screen, const struct top_view *view, struct top_state *state)
{
    struct canvas canvas = {.screen = screen, .view = view};
    struct top_list *list = &state->lists[state->level];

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
              rows.count ? (size_t)min64((int64_t)page, (int64_t)(rows.count - list->first)) : 0,
              selected);
    put_footer(&canvas, state, rows.total, selected);
    state->page = page;
    state->selected = (struct top_place){selected ? selected->host->name : NULL,
                                         selected ? selected->rank : NULL};
    free(rows.items);
    buffer_release(&canvas.text);
}

void top_print(FILE *out, const struct top_view *view, bool utf8)
{
    struct canvas canvas = {&(struct top_screen){PRINTED_WIDTH, .utf8 = utf8}, view, .out = out};

    put_job(&canvas);
    put_warnings(&canvas);
    for (struct top_state state = top_first_state(view); state.level < LEVEL_PROCESSES;
         state.level++) {
        struct top_rows rows = top_rows_of(view, &state, PRINTED_ROWS);

        end_line(&canvas, STYLE_PLAIN);
        put_table(&canvas, &state, rows.items, rows.count, NULL);
        if (rows.total > rows.count)
            put_line(&canvas, STYLE_PLAIN, "and %zu more", rows.total - rows.count);
        free(rows.items);
    }
    buffer_release(&canvas.text);
}
