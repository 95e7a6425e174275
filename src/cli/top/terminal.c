#include "cli/top/terminal.h"

#include <curses.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WARNING_PAIR = 1,
    ESCAPE_DELAY_MS = 100,
    CONTROL_L = 12
};

static SCREEN *screen;
static attr_t warning = A_BOLD;

void terminal_close(void)
{
    if (screen && !isendwin())
        endwin();
}

/* endwin is not safe in a handler, but the process is lost already. */
static void on_crash(int number)
{
    signal(number, SIG_DFL);
    terminal_close(); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
    raise(number);
}

int terminal_open(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    const char *colour = getenv("NO_COLOR");
    FILE *keys = !isatty(STDOUT_FILENO) ? NULL
                 : isatty(STDIN_FILENO) ? stdin
                                        : fopen("/dev/tty", "re");

    if (!keys || !(screen = newterm(NULL, stdout, keys)))
        return -1;
    if (!tigetstr("cup")) {
        terminal_close();
        return -1;
    }
    atexit(terminal_close);
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash}, NULL);
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    if (!getenv("ESCDELAY"))
        set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    if (!(colour && *colour) && has_colors() && start_color() == OK && use_default_colors() == OK &&
        init_pair(WARNING_PAIR, COLOR_RED, -1) == OK)
        warning |= COLOR_PAIR(WARNING_PAIR);
    return fileno(keys);
}

static void put(void *context, int line, enum top_style style, const char *text)
{
    const attr_t attributes[] = {[STYLE_PLAIN] = A_NORMAL,
                                 [STYLE_HEADING] = A_BOLD,
                                 [STYLE_WARNING] = warning,
                                 [STYLE_SELECTED] = A_REVERSE};

    (void)context;
    attrset(attributes[style]);
    mvaddstr(line, 0, text);
}

void terminal_draw(const struct top_view *view, struct top_state *state, bool utf8,
                   const char *status)
{
    erase();
    top_draw(&(struct top_screen){COLS, LINES, utf8, status, put, NULL}, view, state);
    refresh();
}

int terminal_key(void)
{
    static const int keys[][2] = {
        {KEY_UP, TOP_UP},           {KEY_DOWN, TOP_DOWN},  {KEY_PPAGE, TOP_PAGE_UP},
        {KEY_NPAGE, TOP_PAGE_DOWN}, {KEY_HOME, TOP_FIRST}, {KEY_END, TOP_LAST},
        {KEY_RIGHT, TOP_OPEN},      {KEY_LEFT, TOP_BACK},  {KEY_ENTER, '\n'},
        {KEY_BACKSPACE, TOP_ERASE}, {'\b', TOP_ERASE},     {'\177', TOP_ERASE}};
    int key = getch();

    if (key == CONTROL_L)
        clearok(curscr, TRUE);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (key == keys[i][0])
            return keys[i][1];
    return key == ERR ? -1 : key >= KEY_MIN ? 0 : key;
}
