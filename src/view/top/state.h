/* What the user of the live view has chosen to see, and the keys that change it. */
#ifndef VIEW_TOP_STATE_H
#define VIEW_TOP_STATE_H

#include "view/top/columns.h"

/* Any other key is its byte. */
enum top_key {
    TOP_UP = 256,
    TOP_DOWN,
    TOP_PAGE_UP,
    TOP_PAGE_DOWN,
    TOP_FIRST,
    TOP_LAST,
    TOP_OPEN,
    TOP_BACK,
    TOP_ERASE
};

struct top_place {
    const char *host; /* NULL for all of them */
    const struct history *rank;
};

/* One level's list. */
struct top_list {
    struct top_place place;
    char filter[64];
    size_t cursor;
    size_t first; /* the row at the top of the screen */
};

/* A zeroed struct shows the hosts, sorted by the first column. */
struct top_state {
    enum top_level level;
    struct top_list lists[LEVEL_COUNT];
    size_t sort; /* the index of a column */
    bool reversed;
    bool has_gpu;
    bool typing; /* a filter */

    /* As last drawn, so that a key acts on what the user sees. */
    struct top_place selected;
    size_t page;
};

/* Returns false for the key that quits. */
bool top_press(struct top_state *state, int key);

#endif
