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

static struct phrase name_text(const struct top_view *view, const struct top_row *row)
{
    const struct process_use *process = row->process;

    if (process && process->pid == UNKNOWN)
        return process->count > 0 ? phrase_of("%" PRId32 " more", process->count)
                                  : phrase_of("the rest");
    if (process)
        return phrase_of("%s", process->command ? process->command : "-");
    return row->rank ? top_rank_name(view, row->rank) : phrase_of("%s", row->host->name);
}

static struct phrase amount_text(struct amount amount)
{
    bool known = amount.bytes >= 0;

    return phrase_of("%s%s%s", known && amount.partial ? ">" : "",
                     known && amount.estimated ? "~" : "", format_size(amount.bytes).text);
}

static struct phrase rate_text(double rate)
{

    if (isnan(rate))
        return phrase_of("-");
    if (fabs(rate) * 60 < KIB)
        return phrase_of("0");
    return phrase_of("%c%s", rate > 0 ? '+' : '-',
                     format_size((int64_t)fmin(fabs(rate) * 60, 0x1p62)).text);
}

static struct phrase timeline_text(const struct top_view *view, const struct top_row *row,
                                   int width, bool utf8)
{
    struct curve curve =
        row->rank ? history_curve(row->rank) : job_host_curve(row->host->seen, SERIES_RANKS);
    struct phrase text = top_timeline(view, &curve, width, utf8);

    curve_release(&curve);
    return text;
}

struct phrase top_text(const struct top_view *view, const struct top_row *row,
                       enum top_column_id column, int width, bool utf8)
{
    switch (column) {
    case COLUMN_NAME:
        return name_text(view, row);
    case COLUMN_HOST:
        return phrase_of("%s", row->host->name);
    case COLUMN_RANKS:
        return row->host->seen->node_count ? phrase_of("%zu", row->host->peers) : phrase_of("-");
    case COLUMN_PID:
        return row->process->pid > 0 ? phrase_of("%" PRId32, row->process->pid) : phrase_of("-");
    case COLUMN_NOW:
        return amount_text(top_use(view, row).now);
    case COLUMN_PEAK:
        return amount_text(top_peak(row));
    case COLUMN_RATE:
        return rate_text(top_use(view, row).rate);
    case COLUMN_GPU:
    case COLUMN_GPU_PEAK:
        return amount_text(top_gpu(row, column == COLUMN_GPU_PEAK));
    case COLUMN_TIMELINE:
        return timeline_text(view, row, width, utf8);
    default:
        return top_note(view, row, width >= FULL_NOTE);
    }
}

static double value_of(struct amount amount)
{
    return amount.bytes < 0 ? NAN : (double)amount.bytes;
}

double top_value(const struct top_view *view, const struct top_row *row, enum top_column_id column)
{
    if (column == COLUMN_PEAK)
        return value_of(top_peak(row));
    if (column == COLUMN_RATE)
        return top_use(view, row).rate;
    /* A missing host comes first, where it is seen. */
    if (column == COLUMN_NOW)
        return !row->rank && row->host->use.state == PRESENCE_MISSING
                   ? INFINITY
                   : value_of(top_use(view, row).now);
    /* What has ended goes by its peak, after all that holds some GPU memory now. */
    struct amount now = top_gpu(row, false);
    return now.bytes >= 0 ? value_of(now) : -1 / (value_of(top_gpu(row, true)) + 1);
}

const struct top_column top_columns[COLUMN_COUNT] = {
    [COLUMN_NAME] = {{"Host", "Rank", "Process"}, 7, .is_name = true, .key = 'n'},
    [COLUMN_HOST] = {{NULL, "Host", NULL}, 4, .needs = 60, .is_name = true},
    [COLUMN_RANKS] = {{"Ranks", NULL, NULL}, 5, .needs = 70},
    [COLUMN_PID] = {{NULL, NULL, "PID"}, 7, .needs = 50},
    [COLUMN_NOW] = {{"Now", "Now", "Now"}, 11, .key = 'm'},
    [COLUMN_PEAK] = {{"Peak", "Peak", "Peak"}, 11, .key = 'p'},
    [COLUMN_RATE] = {{"~Per min", "~Per min", "~Per min"}, 10, .needs = 56, .key = 'r'},
    [COLUMN_GPU] = {{"GPU now", "GPU now", NULL}, 10, .needs = 44, .is_gpu = true, .key = 'g'},
    [COLUMN_GPU_PEAK] = {{"GPU peak", "GPU peak", NULL}, 10, .needs = 100, .is_gpu = true},
    [COLUMN_TIMELINE] = {{"Timeline", "Timeline", NULL}, 10, .needs = 76},
    [COLUMN_NOTE] = {{"", "", ""}, .width = 0},
};
