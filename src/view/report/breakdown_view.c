#include "view/report/breakdown_view.h"

#include "analysis/breakdown.h"
#include "base/buffer.h"
#include "base/units.h"
#include "view/grid.h"
#include "view/prose.h"

enum {
    BRIEF_NAME = 34
};

struct layout {
    const char *noun;
    const char *name_heading;
    const char *mean_heading;
    size_t brief_rows;
};

static const struct layout rank_layout = {"rank", "IN RANKS", "PER RANK", 10};
static const struct layout daemon_layout = {"daemon", "IN DAEMONS", "PER DAEMON", 5};

static int64_t mean_of(const struct breakdown_part *part, int64_t bytes)
{
    return part->count == 0 || part->has_script || bytes < 0 ? UNKNOWN
                                                             : bytes / (int64_t)part->count;
}

static struct label share_of(const struct breakdown_part *part, int64_t bytes)
{
    double percent = 100 * (double)bytes / (double)part->total;
    struct label label = {"<0.1%"};

    if (percent >= 0.1 || bytes == 0)
        snprintf(label.text, sizeof label.text, "%.1f%%", percent);
    return label;
}

static void add_figures(struct grid *grid, const struct breakdown_part *part, const char *kind,
                        int64_t bytes)
{
    grid_text(grid, kind);
    grid_size(grid, bytes);
    grid_size(grid, mean_of(part, bytes));
    grid_text(grid, share_of(part, bytes).text);
}

static void print_kinds(FILE *out, const struct breakdown_part *part)
{
    struct buffer text = {0};

    for (enum mapping_kind kind = 0; kind <= MAPPING_PROFILER; kind++)
        if (part->by_kind[kind] > 0)
            buffer_printf(&text, "%s%s %s", text.length ? ", " : "", mapping_kind_name(kind),
                          format_size(part->by_kind[kind]).text);
    prose_print(out, "By kind", "%s", buffer_text(&text));
    buffer_release(&text);
}

static void print_part(FILE *out, const struct breakdown_part *part, const struct layout *layout,
                       bool every_row)
{
    bool fits = every_row || part->row_count <= layout->brief_rows + 1;
    size_t shown = fits ? part->row_count : layout->brief_rows;
    int64_t rest = part->total;

    if (part->row_count == 0)
        return;
    struct grid *grid = grid_create();
    grid_column(grid, layout->name_heading, GRID_LEFT);
    grid_column(grid, "KIND", GRID_LEFT);
    grid_column(grid, "TOTAL", GRID_RIGHT);
    grid_column(grid, layout->mean_heading, GRID_RIGHT);
    grid_column(grid, "SHARE", GRID_RIGHT);
    for (size_t i = 0; i < shown; i++) {
        grid_clipped(grid, part->rows[i].name, every_row ? SIZE_MAX : BRIEF_NAME, "");
        add_figures(grid, part, mapping_kind_name(part->rows[i].kind), part->rows[i].pss);
        rest = max64(rest - part->rows[i].pss, 0);
    }
    if (!fits) {
        grid_printf(grid, "(%zu others; see --mappings)", part->row_count - shown);
        add_figures(grid, part, "", rest);
    }
    grid_printf(grid, "Total of %zu %s%s%s%s", part->count, layout->noun, plural(part->count),
                part->has_script ? " and the script" : "", part->partial ? " read" : "");
    add_figures(grid, part, "", part->total);
    grid_finish(grid, out);
    print_kinds(out, part);
    putc('\n', out);
}

static void add_own(struct buffer *text, const struct breakdown_part *part, const char *noun)
{
    if (part->own != UNKNOWN)
        buffer_printf(text, "%s%s (%s) of the %ss' total", text->length ? "; " : "",
                      format_size(part->own).text, share_of(part, part->own).text, noun);
}

void breakdown_print(FILE *out, const struct record *record, const struct snapshot *snapshot,
                     bool every_row)
{
    struct breakdown breakdown;
    struct buffer own = {0};

    if (!snapshot_has_mappings(snapshot))
        return;
    breakdown_build(&breakdown, record, snapshot);
    print_part(out, &breakdown.ranks, &rank_layout, every_row);
    print_part(out, &breakdown.daemons, &daemon_layout, every_row);
    add_own(&own, &breakdown.ranks, rank_layout.noun);
    add_own(&own, &breakdown.daemons, daemon_layout.noun);
    if (breakdown.agent_count > 0)
        buffer_printf(&own, "%s%s in %zu agent%s, outside the totals", own.length ? "; " : "",
                      format_size(breakdown.agent_pss).text, breakdown.agent_count,
                      plural(breakdown.agent_count));
    if (own.length > 0) {
        prose_print(out, "Our share", "%s", buffer_text(&own));
        putc('\n', out);
    }
    buffer_release(&own);
    breakdown_release(&breakdown);
}

static void put_part(struct json_writer *json, const char *key, const struct breakdown_part *part)
{
    if (part->row_count == 0) {
        json_put_null(json, key);
        return;
    }
    json_open_object(json, key);
    json_put_int(json, "count", (int64_t)part->count);
    json_put_int(json, "pss_bytes", part->total);
    json_put_bool(json, "is_lower_bound", part->partial);
    json_put_bool(json, "includes_script", part->has_script);
    json_put_int(json, "profiler_pss_bytes", part->own);
    json_open_object(json, "pss_bytes_by_kind");
    for (enum mapping_kind kind = 0; kind <= MAPPING_PROFILER; kind++)
        json_put_int(json, mapping_kind_name(kind), part->by_kind[kind]);
    json_close_object(json);
    json_open_array(json, "mappings");
    for (size_t i = 0; i < part->row_count; i++) {
        json_open_object(json, NULL);
        json_put_text(json, "name", part->rows[i].name);
        json_put_text(json, "kind", mapping_kind_name(part->rows[i].kind));
        json_put_int(json, "pss_bytes", part->rows[i].pss);
        json_put_known(json, "pss_mean_bytes", mean_of(part, part->rows[i].pss));
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

void breakdown_put(struct json_writer *json, const struct record *record,
                   const struct snapshot *snapshot)
{
    struct breakdown breakdown;

    if (!snapshot || !snapshot_has_mappings(snapshot)) {
        json_put_null(json, "breakdown");
        return;
    }
    breakdown_build(&breakdown, record, snapshot);
    json_open_object(json, "breakdown");
    json_put_seconds(json, "time_s", snapshot->round.time_ms);
    put_part(json, "ranks", &breakdown.ranks);
    put_part(json, "daemons", &breakdown.daemons);
    json_put_known(json, "agent_pss_bytes", breakdown.agent_pss);
    json_close_object(json);
    breakdown_release(&breakdown);
}
