/* Views of a comparison. The caller checks the stream for errors. */
#ifndef VIEW_COMPARE_COMPARE_H
#define VIEW_COMPARE_COMPARE_H

#include <stdio.h>

#include "analysis/compare/comparison.h"
#include "view/writer.h"

struct compare_view {
    const struct comparison *comparison;
    const char *paths[SIDES];
    bool every_rank; /* and not only the most changed; JSON always has everything */
    bool everything; /* every point and every mapping */
};

void compare_write(FILE *out, enum document_format format, const struct compare_view *view);
void compare_json(FILE *file, const struct compare_view *view);

#endif
