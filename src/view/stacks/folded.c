#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "view/plain.h"
#include "view/stacks/export.h"
#include "view/stacks/labels.h"

struct line {
    char *path;
    int64_t bytes;
};

/* The format has no escape for its separator. */
static void add_frame(struct buffer *path, const struct frame *frame)
{
    char *name = frame_name(frame), *clean = plain_clean(name);

    for (char *at = clean; (at = strchr(at, ';'));)
        *at = ':';
    buffer_printf(path, "%s%s", path->length ? ";" : "", clean);
    free(clean);
    free(name);
}

static char *path_of(const struct stacks *stacks, const struct site *site)
{
    struct buffer path = {0};

    buffer_add_text(&path, site_root_name(site) ? site_root_name(site) : "");
    for (size_t depth = site->frame_count; depth-- > 0;)
        add_frame(&path, site_frame(stacks, site, depth));
    if (site->label)
        add_frame(&path, &(struct frame){.function = phrase_of("\"%.255s\"", site->label).text});
    return must(path.failed ? NULL : path.data);
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(((const struct line *)left)->path, ((const struct line *)right)->path);
}

void export_folded(FILE *out, const struct site_list *list)
{
    struct line *lines = xcalloc(list->count, sizeof *lines);
    int64_t bytes = 0;

    for (size_t i = 0; i < list->count; i++)
        lines[i] =
            (struct line){path_of(list->stacks, list->sites[i].site), list->sites[i].resident};
    SORT(lines, list->count, compare_lines);
    for (size_t i = 0; i < list->count; i++) {
        bytes = sum_known(bytes, lines[i].bytes);
        if (bytes > 0 && (i + 1 == list->count || compare_lines(&lines[i], &lines[i + 1]) != 0)) {
            fprintf(out, "%s %" PRId64 "\n", lines[i].path, bytes);
            bytes = 0;
        }
        free(lines[i].path);
    }
    free(lines);
}
