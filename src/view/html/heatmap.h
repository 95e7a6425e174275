/* The PSS of ranks, down the page, against time or snapshots, across it. Its size is bounded:
 * ranks share a row when they are many. Nothing is averaged; a shared cell shows its highest value
 * above its lowest, and names both ranks. Running out of memory is fatal. */
#ifndef VIEW_HTML_HEATMAP_H
#define VIEW_HTML_HEATMAP_H

#include <stdio.h>

#include "view/phrase.h"

enum {
    HEATMAP_COLUMNS = 120
};

struct heatmap;

/* There is at least one rank, and from 1 to HEATMAP_COLUMNS columns. The map borrows the ranks and
 * the words of its marks, and copies the names of its columns. */
struct heatmap *heatmap_create(const struct chart_member *ranks, size_t rank_count, size_t columns);
void heatmap_name_column(struct heatmap *map, size_t column, const char *name);

/* `rank` is an index into the ranks. UNKNOWN is passed over. */
void heatmap_add(struct heatmap *map, size_t rank, size_t column, int64_t pss, bool estimated);

/* Set a rank's row apart and name the rank beside it, with a word or two on why: "growing". */
void heatmap_mark_rank(struct heatmap *map, size_t rank, const char *why);

/* An upright rule, as for a mark, on a map whose columns span a time. */
void heatmap_mark_time(struct heatmap *map, int64_t time_ms, const char *label);

/* Write it for a page, and free it. */
void heatmap_finish(struct heatmap *map, const char *title, int64_t end_ms, FILE *out);

#endif
