/* The plots of used against reserved memory. */
#include "view/efficiency/efficiency.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/keyed_list.h"
#include "view/phrase.h"

enum {
    KILLED = BIN_COUNT, /* the kinds of dot are the bins, and this */
    MAX_DOTS = 1000,
    FINEST_MESH = 128,
    LINEAR_SPAN = 30, /* reservations or uses further apart than this get log axes */
    LONGEST_STEM = 200
};

struct range {
    double low;
    double high;
};

struct plot {
    struct range reserved;
    struct range used; /* of the jobs that used anything */
    bool log;
};

struct dot {
    const struct accounted_job *job;
    size_t others;
};

static int kind_of(const struct accounted_job *job)
{
    return job->killed ? KILLED : bin_of(job);
}

static void stretch(struct range *range, int64_t bytes)
{
    if (bytes > 0)
        *range = (struct range){fmin(range->low, (double)bytes), fmax(range->high, (double)bytes)};
}

static struct plot measure(const struct user_totals *totals, const struct usage_row *row)
{
    struct plot plot = {{INFINITY, 0}, {INFINITY, 0}, false};

    for (size_t i = 0; i < row->count; i++) {
        stretch(&plot.reserved, row_job(totals, row, i)->reserved);
        stretch(&plot.used, row_job(totals, row, i)->used);
    }
    plot.log = plot.used.high > 0 && (plot.reserved.high > LINEAR_SPAN * plot.reserved.low ||
                                      plot.used.high > LINEAR_SPAN * plot.used.low);
    return plot;
}

/* A size of 0 has a cell to itself. */
static int64_t cell_of(const struct plot *plot, struct range range, int64_t bytes, int mesh)
{
    if ((double)bytes <= range.low)
        return bytes > 0 ? 0 : -1;
    return (int64_t)((mesh - 1) *
                     (plot->log ? log((double)bytes / range.low) / log(range.high / range.low)
                                : ((double)bytes - range.low) / (range.high - range.low)));
}

/* Lay a mesh over a crowded plot, and let the first job of each kind in a cell stand for the rest,
 * so that crowds thin out and lone jobs stay. The mesh widens until the dots are few enough. */
static void choose_dots(struct keyed_list *dots, const struct plot *plot,
                        const struct user_totals *totals, const struct usage_row *row)
{
    for (int mesh = FINEST_MESH; dots->count == 0 || dots->count > MAX_DOTS; mesh /= 2) {
        keyed_list_release(dots);
        for (size_t i = 0; i < row->count && dots->count <= MAX_DOTS; i++) {
            const struct accounted_job *job = row_job(totals, row, i);
            const int64_t key[] = {row->count > MAX_DOTS ? kind_of(job) : (int64_t)i,
                                   cell_of(plot, plot->reserved, job->reserved, mesh),
                                   cell_of(plot, plot->used, job->used, mesh)};
            struct dot *dot = keyed_item(dots, key, sizeof key, sizeof *dot);

            *dot = dot->job ? (struct dot){dot->job, dot->others + 1} : (struct dot){job, 0};
        }
    }
}

static void add_dot(struct chart *chart, const struct plot *plot, const struct dot *dot)
{
    const struct accounted_job *job = dot->job;
    /* A log axis has no place for a use of 0. */
    double floor = plot->log ? fmin(plot->used.low, plot->reserved.low / 10) / 2 : 0;
    struct phrase label =
        phrase_of("Job %.40s%s%s%s", job->id,
                  dot->others ? phrase_of(" and %zu near it", dot->others).text : "",
                  job->killed ? ", killed for memory" : "",
                  plot->log && job->used == 0     ? ": used 0 B, but drawn at"
                  : job->killed                   ? ""
                  : job->bound == USE_UPPER_BOUND ? " (use is an upper bound)"
                  : job->bound == USE_LOWER_BOUND ? " (use is a lower bound)"
                                                  : "");
    chart_labelled_point(chart, (double)job->reserved, fmax((double)job->used, floor), label.text,
                         job->killed);
    chart_stand_for(chart, dot->others);
}

struct chart *scatter_create(const struct user_totals *totals, const struct usage_row *row)
{
    static const enum colour colours[KILLED + 1] = {COLOUR_PURPLE, COLOUR_ORANGE, COLOUR_BLUE,
                                                    COLOUR_GREEN,  COLOUR_YELLOW, COLOUR_RED};
    static const char *const names[KILLED + 1] = {"under 10%", "10-25%",       "25-80%",
                                                  "80-105%",   "105% or more", "killed"};
    struct plot plot = measure(totals, row);
    SCOPED(keyed_list) dots = {0};

    choose_dots(&dots, &plot, totals, row);
    struct phrase title =
        phrase_of("%.50s: %zu job%s%s", row->name, row->count, plural(row->count),
                  dots.count < row->count ? phrase_of(", drawn as %zu dots", dots.count).text : "");
    struct chart *chart =
        chart_create(title.text, (struct axis){"Reserved", AXIS_BYTES, plot.log, !plot.log},
                     (struct axis){"Used", AXIS_BYTES, plot.log, !plot.log});
    for (int kind = 0; kind <= KILLED; kind++) {
        chart_series(chart, SERIES_DOTS, colours[kind], names[kind]);
        for (size_t i = 0; i < dots.count; i++)
            if (kind_of(((const struct dot *)dots.items[i])->job) == kind)
                add_dot(chart, &plot, dots.items[i]);
    }
    chart_include(chart, plot.reserved.low / 2, plot.reserved.high);
    chart_diagonal(chart, 1, "used = reserved");
    return chart;
}

/* Bytes that are unsafe in a file's name become %XX, so different users get different names. So
 * does the dot of a user who is really called NAME.default. '+' marks what is not a user's name. */
static void name_file(struct buffer *name, const struct usage_row *row, size_t position)
{
    const char *at = row->group ? row->group : "";

    buffer_clear(name);
    for (; *at && name->length < LONGEST_STEM; at++) {
        bool plain =
            strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", *at) ||
            (at > row->group && strchr(".-@", *at) && strcmp(at, DEFAULT_SUFFIX) != 0);

        buffer_printf(name, plain ? "%c" : "%%%02X", (unsigned char)*at);
    }
    if (*at || name->length == 0)
        buffer_printf(name, "+row%zu", position + 1);
    buffer_printf(name, "%s.svg", row->by_default ? DEFAULT_SUFFIX : "");
    if (name->failed)
        out_of_memory();
}

/* An earlier graph stays as it was unless the new one is whole. A link in the folder is refused. */
static int save(const char *folder, const char *name, const struct chart *chart,
                struct error *error)
{
    SCOPED(words) paths = {0};
    const char *path = words_add(&paths, "%s/%s", folder, name);
    const char *draft = words_add(&paths, "%s/.memprofile.%d", folder, getpid());
    struct stat old;

    if (lstat(path, &old) == 0 && S_ISLNK(old.st_mode))
        return fail(error, "cannot write %s: it is a symbolic link", path);
    FILE *out = fopen(draft, "wxe");
    if (!out)
        return fail(error, "cannot put graphs in %s: %s", folder, strerror(errno));
    chart_write(chart, true, out);
    bool failed = ferror(out);
    if (fclose(out) == 0 && !failed && rename(draft, path) == 0)
        return 0;
    error_set(error, "cannot write %s: %s", path, strerror(errno));
    unlink(draft);
    return -1;
}

int scatter_save_all(const struct user_totals *totals, const char *folder, struct error *error)
{
    SCOPED(buffer) name = {0};
    int result = 0;

    if (mkdir(folder, 0777) < 0 && errno != EEXIST)
        return fail(error, "cannot make the folder %s: %s", folder, strerror(errno));
    for (size_t i = 0; result == 0 && i < totals->row_count; i++) {
        struct chart *chart = scatter_create(totals, &totals->rows[i]);

        name_file(&name, &totals->rows[i], i);
        result = save(folder, name.data, chart, error);
        chart_free(chart);
    }
    return result;
}
