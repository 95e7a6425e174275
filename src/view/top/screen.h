/* What the user of the live view has chosen to see, and the text of it. Lines are clean, and no
 * wider than the screen in the present locale. */
#ifndef VIEW_TOP_SCREEN_H
#define VIEW_TOP_SCREEN_H

#include <stdio.h>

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
    enum top_column_id sort;
    bool reversed;
    bool has_gpu;
    bool typing; /* a filter */

    /* As last drawn, so that a key acts on what the user sees. */
    struct top_place selected;
    size_t page;
};

/* Returns false for the key that quits. */
bool top_press(struct top_state *state, int key);

enum top_style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_WARNING,
    STYLE_SELECTED
};

struct top_screen {
    int width;
    int height;
    bool utf8;
    const char *status; /* a line of news from outside the record, or NULL */
    void (*put)(void *context, int line, enum top_style style, const char *text);
    void *context;
};

/* Put each line that is not empty, and bring the state's cursor within its list. */
void top_draw(const struct top_screen *screen, const struct top_view *view,
              struct top_state *state);

/* The job, its hosts and its ranks as plain text, the largest of each if there are many. */
void top_print(FILE *out, const struct top_view *view, bool utf8);

#endif
