/* The plots of used against reserved memory. */
#include "view/efficiency/efficiency.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "view/phrase.h"

enum {
    KILLED = BIN_COUNT, /* the kinds of dot are the bins, and this */
    MAX_DOTS = 1000,
    FINEST_MESH = 128,
    LINEAR_SPAN = 30, /* reservations or uses further apart than this get log axes */
    LONGEST_STEM = 200
};

/* The range of one figure, and the jobs at its ends. */
struct scatter {
    double low;
    double high;
    const struct accounted_job *lowest;
    const struct accounted_job *highest;
};

struct plot {
    const struct user_totals *totals;
    const struct usage_row *row;
    struct scatter reserved;
    struct scatter used; /* of the jobs that used anything */
    struct scatter share;
    bool log;
    double floor; /* where a use of 0 goes, as a log axis has no place for it */
};

struct dot {
    const struct accounted_job *job;
    size_t others;
};

static int kind_of(const struct accounted_job *job)
{
    return job->killed ? KILLED : bin_of(job);
}

static void stretch(struct scatter *extent, double value, const struct accounted_job *job)
{
    if (!extent->lowest || value < extent->low) {
        extent->low = value;
        extent->lowest = job;
    }
    if (!extent->highest || value > extent->high) {
        extent->high = value;
        extent->highest = job;
    }
}

static struct plot measure(const struct user_totals *totals, const struct usage_row *row)
{
    struct plot plot = {.totals = totals, .row = row};

    for (size_t i = 0; i < row->count; i++) {
        const struct accounted_job *job = row_job(totals, row, i);

        stretch(&plot.reserved, (double)job->reserved, job);
        stretch(&plot.share, (double)job->used / (double)job->reserved, job);
        if (job->used > 0)
            stretch(&plot.used, (double)job->used, job);
    }
    plot.log = plot.used.lowest && (plot.reserved.high > LINEAR_SPAN * plot.reserved.low ||
                                    plot.used.high > LINEAR_SPAN * plot.used.low);
    plot.floor = plot.log ? fmin(plot.used.low, plot.reserved.low / 10) / 2 : 0;
    return plot;
}

static bool is_extreme(const struct plot *plot, const struct accounted_job *job)
{
    return job == plot->reserved.lowest || job == plot->reserved.highest ||
           job == plot->used.lowest || job == plot->used.highest || job == plot->share.lowest ||
           job == plot->share.highest;
}

static size_t cell_of(const struct plot *plot, const struct scatter *extent, int64_t bytes,
                      size_t mesh)
{
    double value = (double)bytes;

    if (value <= extent->low || extent->high <= extent->low)
        return 0;
    double place = plot->log ? log(value / extent->low) / log(extent->high / extent->low)
                             : (value - extent->low) / (extent->high - extent->low);
    return (size_t)(place * (double)(mesh - 1));
}

/* Lay a mesh over the plot, and let the first job of each kind in a cell stand for the rest, so
 * that crowds thin out and lone jobs stay. Returns 0 if that leaves too many dots. */
static size_t choose_dots(const struct plot *plot, size_t mesh, struct dot dots[static MAX_DOTS])
{
    bool crowded = plot->row->count > MAX_DOTS;
    uint16_t *cells = crowded ? xcalloc(mesh * mesh * (KILLED + 1), sizeof *cells) : NULL;
    size_t count = 0;

    for (size_t i = 0; i < plot->row->count; i++) {
        const struct accounted_job *job = row_job(plot->totals, plot->row, i);
        uint16_t *cell = NULL; /* a dot's position plus one */

        if (crowded && !is_extreme(plot, job))
            cell = &cells[((size_t)kind_of(job) * mesh +
                           cell_of(plot, &plot->reserved, job->reserved, mesh)) *
                              mesh +
                          cell_of(plot, &plot->used, job->used, mesh)];
        if (cell && *cell) {
            dots[*cell - 1].others++;
        } else if (count == MAX_DOTS) {
            count = 0;
            break;
        } else {
            dots[count++] = (struct dot){job, 0};
            if (cell)
                *cell = (uint16_t)count;
        }
    }
    free(cells);
    return count;
}

static void add_dot(struct chart *chart, const struct plot *plot, const struct dot *dot)
{
    const struct accounted_job *job = dot->job;
    struct phrase label =
        phrase_of("Job %.40s%s%s%s", job->id,
                  dot->others ? phrase_of(" and %zu near it", dot->others).text : "",
                  job->killed ? ", killed for memory" : "",
                  plot->log && job->used == 0     ? ": used 0 B, but drawn at"
                  : job->killed                   ? ""
                  : job->bound == USE_UPPER_BOUND ? " (use is an upper bound)"
                  : job->bound == USE_LOWER_BOUND ? " (use is a lower bound)"
                                                  : "");
    chart_labelled_point(chart, (double)job->reserved, fmax((double)job->used, plot->floor),
                         label.text, job->killed);
    chart_stand_for(chart, dot->others);
}

struct chart *scatter_create(const struct user_totals *totals, const struct usage_row *row)
{
    static const enum colour colours[KILLED + 1] = {COLOUR_PURPLE, COLOUR_ORANGE, COLOUR_BLUE,
                                                    COLOUR_GREEN,  COLOUR_YELLOW, COLOUR_RED};
    struct plot plot = measure(totals, row);
    struct dot dots[MAX_DOTS];
    size_t count = 0;

    for (size_t mesh = FINEST_MESH; count == 0; mesh /= 2)
        count = choose_dots(&plot, mesh, dots);
    struct phrase title =
        phrase_of("%.50s: %zu job%s%s", row->name, row->count, plural(row->count),
                  count < row->count ? phrase_of(", drawn as %zu dots", count).text : "");
    struct chart *chart =
        chart_create(title.text, (struct axis){"Reserved", AXIS_BYTES, plot.log, !plot.log},
                     (struct axis){"Used", AXIS_BYTES, plot.log, !plot.log});
    for (int kind = 0; kind <= KILLED; kind++) {
        chart_series(chart, SERIES_DOTS, colours[kind],
                     kind == KILLED ? "killed" : bin_names[kind]);
        for (size_t i = 0; i < count; i++)
            if (kind_of(dots[i].job) == kind)
                add_dot(chart, &plot, &dots[i]);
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

/* Returns -1 with errno, and leaves an earlier graph as it was. A link in the folder is refused. */
static int save(int folder, const char *name, const struct user_totals *totals,
                const struct usage_row *row)
{
    char draft[32];

    if (readlinkat(folder, name, draft, sizeof draft) >= 0) {
        errno = ELOOP;
        return -1;
    }
    snprintf(draft, sizeof draft, ".memprofile.%d", getpid());
    int file = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return -1;
    FILE *out = must(fdopen(file, "w"));
    struct chart *chart = scatter_create(totals, row);

    chart_write_file(chart, out);
    chart_free(chart);
    bool failed = ferror(out);
    if (fclose(out) == 0 && !failed && renameat(folder, draft, folder, name) == 0)
        return 0;
    int problem = errno;
    unlinkat(folder, draft, 0);
    errno = problem;
    return -1;
}

int scatter_save_all(const struct user_totals *totals, const char *folder, struct error *error)
{
    struct buffer name = {0};
    int result = 0;

    if (mkdir(folder, 0777) < 0 && errno != EEXIST)
        return fail(error, "cannot make the folder %s: %s", folder, strerror(errno));
    int opened = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (opened < 0)
        return fail(error, "cannot put graphs in %s: %s", folder, strerror(errno));
    for (size_t i = 0; result == 0 && i < totals->row_count; i++) {
        name_file(&name, &totals->rows[i], i);
        if (save(opened, name.data, totals, &totals->rows[i]) < 0)
            result = fail(error, "cannot write %s/%s: %s", folder, name.data,
                          errno == ELOOP ? "it is a symbolic link" : strerror(errno));
    }
    close(opened);
    buffer_release(&name);
    return result;
}
