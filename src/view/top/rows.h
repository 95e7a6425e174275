/* The rows of the live view: filtered, and sorted only as far as the screen reaches. */
#ifndef VIEW_TOP_ROWS_H
#define VIEW_TOP_ROWS_H

#include "view/top/state.h"

struct top_rows {
    struct top_row *items; /* the first that were wanted, in order; the caller frees them */
    size_t count;
    size_t total; /* that pass the filter */
};

struct top_rows top_rows_of(const struct live *live, const struct top_state *state, size_t wanted);

#endif
