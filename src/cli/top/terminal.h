/* The full screen: all that knows ncurses. */
#ifndef CLI_TOP_TERMINAL_H
#define CLI_TOP_TERMINAL_H

#include "view/top/screen.h"

/* Take the terminal until terminal_close, an exit or a crash. Returns the descriptor of its keys,
 * or -1 if standard output is no terminal that can be drawn on. */
int terminal_open(void);
void terminal_close(void);

void terminal_draw(const struct top_view *view, struct top_state *state, bool utf8,
                   const char *status);

/* The next key, as top_press takes it; -1 if none is waiting. A resize is a key without meaning. */
int terminal_key(void);

#endif
