#include "view/top/columns.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "view/sparkline.h"

enum {
    GPU_ROOM = 10, /* by which the GPU's column puts off the lesser ones */
    FULL_NOTE = 60 /* the width of a column that has room for one */
};

static const struct phrase nothing;

bool top_shows(const struct top_view *view, const struct top_column *column, int width)
{
    if (!view->job.record->has_gpu)
        return !column->is_gpu && column->needs <= width;
    return column->needs + (column->needs && !column->is_gpu ? GPU_ROOM : 0) <= width;
}

struct phrase top_timeline(const struct top_view *view, const struct curve *curve, int width,
                           bool utf8)
{
    size_t count = (size_t)clamp64(width, 1, SPARKLINE_CELLS);
    struct phrase text = {""};
    char *end = text.text;

    /* What a host last said holds until it is stale. */
    struct curve held = *curve;
    held.known_ms = max64(held.known_ms, view->present.time_ms - view->present.time_ms / 4);
    struct sparkline line = sparkline_of(&held, view->present.time_ms, count);

    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, sparkline_glyph(line.levels[i], utf8));
    return text;
}

struct phrase top_rank_name(const struct top_view *view, const struct history *rank)
{
    const char *step =
        view->job.record->step_count > 1 ? step_label(&view->job.steps, rank->step) : NULL;

    return phrase_of("%" PRId32 "%s%.200s", rank->rank, step ? " of " : "", step ? step : "");
}

struct phrase top_forecast(const struct top_host *host)
{
    const struct allowance *room = &host->forecast.room;

    if (host->forecast.left_ms == 0)
        return phrase_of("has reached %s (%s)", allowance_name(room),
                         format_size(room->limit).text);
    return phrase_of("reaches %s in %s (%s)", allowance_name(room),
                     rough_time(host->forecast.left_ms, true).text, format_size(room->limit).text);
}

static struct phrase outside_note(const char *start, int64_t swap, int64_t hugetlb)
{
    struct phrase sizes = format_outside_pss(swap, hugetlb);

    return *sizes.text ? phrase_of("%s%s", start, sizes.text + strlen(", ")) : nothing;
}

struct phrase top_note(const struct top_view *view, const struct top_row *row, bool in_full)
{
    const struct top_host *host = row->host;
    struct top_use use = top_use(view, row);

    switch (use.state) {
    case PRESENCE_MISSING:
        return in_full && host->use.problem ? phrase_of("missing: %s", host->use.problem)
                                            : phrase_of("missing");
    case PRESENCE_STALE:
        return phrase_of(in_full ? "stale: last heard %s ago" : "stale %s",
                         format_duration(view->present.time_ms - host->seen->heard_ms).text);
    case PRESENCE_WAITING:
        return phrase_of(host->seen->node_count && host->seen->heard_ms == UNKNOWN
                             ? "no ranks"
                             : "no sample yet");
    case PRESENCE_ENDED:
        return phrase_of("ended");
    case PRESENCE_CURRENT:
        break;
    }
    if (use.problem)
        return phrase_of("%s%s%s", use.now.bytes < 0 ? "unreadable" : "partly read",
                         in_full ? ": " : "", in_full ? use.problem : "");
    if (row->rank && !row->process && row->rank->extras->gpu && row->rank->extras->gpu->growth > 0)
        return phrase_of(row->rank->growth > 0 ? "both growing" : "GPU growing");
    if (row->process)
        return nothing;
    if (row->rank)
        return row->rank->growth > 0
                   ? phrase_of("growing")
                   : outside_note("peak ", row->rank->extras->swap, row->rank->extras->hugetlb);
    if (host->forecast.left_ms == UNKNOWN)
        return outside_note("", host->seen->swap, host->seen->hugetlb);
    if (in_full)
        return top_forecast(host);
    return host->forecast.left_ms
               ? phrase_of("full in %s", rough_time(host->forecast.left_ms, false).text)
               : phrase_of("full");
}

static struct phrase name_text(const struct top_cell *cell)
{
    const struct process_use *process = cell->row->process;

    if (process && process->pid == UNKNOWN)
        return process->count > 0 ? phrase_of("%" PRId32 " more", process->count)
                                  : phrase_of("the rest");
    if (process)
        return phrase_of("%s", process->command ? process->command : "-");
    return cell->row->rank ? top_rank_name(cell->view, cell->row->rank)
                           : phrase_of("%s", cell->row->host->name);
}

static struct phrase host_text(const struct top_cell *cell)
{
    return phrase_of("%s", cell->row->host->name);
}

static struct phrase number_text(const struct top_cell *cell)
{
    const struct process_use *process = cell->row->process;

    if (process)
        return process->pid > 0 ? phrase_of("%" PRId32, process->pid) : phrase_of("-");
    return cell->row->host->seen->node_count ? phrase_of("%zu", cell->row->host->peers)
                                             : phrase_of("-");
}

static struct phrase amount_text(struct amount amount)
{
    bool known = amount.bytes >= 0;

    return phrase_of("%s%s%s", known && amount.partial ? ">" : "",
                     known && amount.estimated ? "~" : "", format_size(amount.bytes).text);
}

static struct phrase now_text(const struct top_cell *cell)
{
    return amount_text(top_use(cell->view, cell->row).now);
}

static struct phrase peak_text(const struct top_cell *cell)
{
    return amount_text(top_peak(cell->row));
}

static struct phrase gpu_text(const struct top_cell *cell)
{
    return amount_text(top_gpu(cell->row, false));
}

static struct phrase gpu_peak_text(const struct top_cell *cell)
{
    return amount_text(top_gpu(cell->row, true));
}

static struct phrase rate_text(const struct top_cell *cell)
{
    double rate = top_use(cell->view, cell->row).rate;

    if (isnan(rate))
        return phrase_of("-");
    if (fabs(rate) * 60 < KIB)
        return phrase_of("0");
    return phrase_of("%c%s", rate > 0 ? '+' : '-',
                     format_size((int64_t)fmin(fabs(rate) * 60, 0x1p62)).text);
}

static struct phrase timeline_text(const struct top_cell *cell)
{
    const struct top_row *row = cell->row;
    struct curve curve =
        row->rank ? history_curve(row->rank) : job_host_curve(row->host->seen, SERIES_RANKS);
    struct phrase text = top_timeline(cell->view, &curve, cell->width, cell->utf8);

    curve_release(&curve);
    return text;
}

static struct phrase note_text(const struct top_cell *cell)
{
    return top_note(cell->view, cell->row, cell->width >= FULL_NOTE);
}

static double value_of(struct amount amount)
{
    return amount.bytes < 0 ? NAN : (double)amount.bytes;
}

/* A missing host comes first, where it is seen. */
static double now_value(const struct top_cell *cell)
{
    const struct top_row *row = cell->row;

    return !row->rank && row->host->use.state == PRESENCE_MISSING
               ? INFINITY
               : value_of(top_use(cell->view, row).now);
}

static double peak_value(const struct top_cell *cell)
{
    return value_of(top_peak(cell->row));
}

static double rate_value(const struct top_cell *cell)
{
    return top_use(cell->view, cell->row).rate;
}

/* What has ended goes by its peak, after all that holds some now. */
static double gpu_value(const struct top_cell *cell)
{
    struct amount now = top_gpu(cell->row, false);

    return now.bytes >= 0 ? value_of(now) : -1 / (value_of(top_gpu(cell->row, true)) + 1);
}

/* In the order of the screen. */
const struct top_column top_columns[] = {
    {{"Host", "Rank", "Process"}, 7, .is_name = true, .key = 'n', .text = name_text},
    {{NULL, "Host", NULL}, 4, 60, .is_name = true, .text = host_text},
    {{"Ranks", NULL, NULL}, 5, 70, .text = number_text},
    {{NULL, NULL, "PID"}, 7, 50, .text = number_text},
    {{"Now", "Now", "Now"}, 11, .key = 'm', .text = now_text, .value = now_value},
    {{"Peak", "Peak", "Peak"}, 11, .key = 'p', .text = peak_text, .value = peak_value},
    {{"~Per min", "~Per min", "~Per min"},
     10,
     56,
     .key = 'r',
     .text = rate_text,
     .value = rate_value},
    {{"GPU now", "GPU now", NULL},
     10,
     44,
     .is_gpu = true,
     .key = 'g',
     .text = gpu_text,
     .value = gpu_value},
    {{"GPU peak", "GPU peak", NULL}, 10, 100, .is_gpu = true, .text = gpu_peak_text},
    {{"Timeline", "Timeline", NULL}, 10, 76, .text = timeline_text},
    {{"", "", ""}, 0, .text = note_text},
};
const size_t top_column_count = COUNT_OF(top_columns);
