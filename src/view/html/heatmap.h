/* The PSS of ranks, down the page, against time or snapshots, across it. Its size is bounded:
 * ranks share a row when they are many. Nothing is averaged; a shared cell shows its highest value
 * above its lowest, and names both ranks. Running out of memory is fatal. */
#ifndef VIEW_HTML_HEATMAP_H
#define VIEW_HTML_HEATMAP_H

#include <stdio.h>

#include "view/html/member.h"

enum {
    HEATMAP_COLUMNS = 120
};

struct heatmap;

/* It borrows `ranks`. There is at least one, and from 1 to HEATMAP_COLUMNS columns. */
struct heatmap *heatmap_create(const struct member *ranks, size_t rank_count, size_t columns);
void heatmap_name_column(struct heatmap *map, size_t column, const char *name);

/* `rank` is an index into the ranks. UNKNOWN is passed over. */
void heatmap_add(struct heatmap *map, size_t rank, size_t column, int64_t pss, bool estimated);

/* Write it in a page and free it. The columns span `end_ms`; if UNKNOWN, their names are shown. */
void heatmap_finish(struct heatmap *map, FILE *out, const char *title, int64_t end_ms);

#endif
