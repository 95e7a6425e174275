/* The text of the live view. Lines are clean, and no wider than the screen in the present locale.
 */
#ifndef VIEW_TOP_SCREEN_H
#define VIEW_TOP_SCREEN_H

#include <stdio.h>

#include "view/top/state.h"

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
