/* The program behind memprofile top, which has checked the flags:
 *
 *     memprofile-top screen|once RECORD
 *     memprofile-top screen|once COMMAND ARGUMENT...     an attach, which prints its record */
#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/subprocess.h"
#include "cli/cli.h"
#include "record/reader.h"
#include "view/top/top.h"

enum {
    REDRAW_MS = 500,
    INTAKE_MS = 30, /* of reading at a stretch, so that keys are answered */
    SETTLE_MS = 1000,
    FORECAST_MS = 5000, /* the longest that --once watches a rising job, to see where it leads */
    COMPLAINTS_SHOWN = 4096,
    WARNING_PAIR = 1,
    ESCAPE_DELAY_MS = 100,
    CONTROL_L = 12,
    ESCAPE = 27
};

static SCREEN *screen;
static attr_t warning = A_BOLD;

static void terminal_close(void)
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

/* Take the terminal until terminal_close, an exit or a crash. Returns the descriptor of its keys,
 * or -1 if standard output is no terminal that can be drawn on. */
static int terminal_open(void)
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

static void put(int line, enum top_style style, const char *text)
{
    const attr_t attributes[] = {[STYLE_PLAIN] = A_NORMAL,
                                 [STYLE_HEADING] = A_BOLD,
                                 [STYLE_WARNING] = warning,
                                 [STYLE_SELECTED] = A_REVERSE};

    attrset(attributes[style]);
    mvaddstr(line, 0, text);
}

static void type(struct top_state *state, struct top_list *list, int key)
{
    size_t length = strlen(list->filter);

    state->typing = key != '\n' && key != KEY_ENTER && key != ESCAPE;
    if (key == ESCAPE) {
        length = 0;
    } else if (key == KEY_BACKSPACE) {
        while (length > 0 && (list->filter[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key < KEY_CODE_YES && length + 1 < sizeof list->filter) {
        list->filter[length++] = (char)key;
    }
    list->filter[length] = '\0';
    list->cursor = 0;
}

static void enter(struct top_state *state, enum top_level level, struct top_place place)
{
    state->level = level;
    state->lists[level] = (struct top_list){.place = place};
    state->selected = (struct top_place){0};
}

static void press(struct top_state *state, int key, bool has_gpu)
{
    static const char sorts[COLUMN_COUNT] = {[COLUMN_NAME] = 'n',
                                             [COLUMN_NOW] = 'm',
                                             [COLUMN_PEAK] = 'p',
                                             [COLUMN_RATE] = 'r',
                                             [COLUMN_GPU] = 'g'};
    const char *sort = key > 0 && key < KEY_CODE_YES ? memchr(sorts, key, sizeof sorts) : NULL;
    struct top_list *list = &state->lists[state->level];
    size_t step = key == KEY_HOME || key == KEY_END      ? INT32_MAX
                  : key == KEY_PPAGE || key == KEY_NPAGE ? state->page
                                                         : 1;

    if (state->typing) {
        type(state, list, key);
    } else if (key == 'k' || key == KEY_UP || key == KEY_PPAGE || key == KEY_HOME) {
        list->cursor -= step < list->cursor ? step : list->cursor;
    } else if (key == 'j' || key == KEY_DOWN || key == KEY_NPAGE || key == KEY_END) {
        list->cursor += step;
    } else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT) {
        if (state->level < LEVEL_PROCESSES && state->selected.host)
            enter(state, state->level + 1, state->selected);
    } else if (key == '\t') {
        enter(state, state->level == LEVEL_HOSTS ? LEVEL_RANKS : LEVEL_HOSTS,
              (struct top_place){0});
    } else if (key == ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE) {
        if (!list->filter[0] && state->level > LEVEL_HOSTS)
            state->level--;
        list->filter[0] = '\0';
    } else if (sort && (key != 'g' || has_gpu)) {
        state->reversed = state->sort == sort - sorts && !state->reversed;
        state->sort = (enum top_column)(sort - sorts);
        list->cursor = 0;
    } else {
        state->typing = key == '/';
    }
}

struct session {
    struct record record;
    struct record_reader reader;
    struct top_view view;
    int64_t update_ms; /* what the last update took; a large job is redrawn less often */
    bool utf8;
    int complaints; /* a file, or -1 */
    pid_t child;    /* or 0 */
    struct error error;
};

static volatile sig_atomic_t ending_signal;

static void on_signal(int number)
{
    ending_signal = number;
}

enum waking {
    WOKE_TO_DRAW,
    WOKE_TO_READ, /* from a pipe */
    WOKE_WITHOUT_TERMINAL
};

/* Until more of the record may have come, or a key, or a signal. */
static enum waking await(const struct record_reader *reader, int keys, int64_t wait_ms)
{
    struct pollfd ready[] = {{keys, POLLIN, 0},
                             {reader->is_file || reader->closed ? -1 : reader->fd, POLLIN, 0}};

    poll(ready, COUNT_OF(ready), reader->behind ? 0 : (int)max64(wait_ms, 0));
    if (ready[0].revents & (POLLHUP | POLLERR | POLLNVAL))
        return WOKE_WITHOUT_TERMINAL;
    return ready[1].revents && !ready[0].revents && wait_ms > 0 ? WOKE_TO_READ : WOKE_TO_DRAW;
}

static int take_in(struct session *session)
{
    if (record_reader_follow(&session->reader, now_ms() + max64(INTAKE_MS, session->update_ms),
                             &session->error) < 0)
        return -1;
    int64_t start_ms = now_ms();

    if (session->record.run.format_version)
        top_update(&session->view, time(NULL));
    session->update_ms = now_ms() - start_ms;
    return 0;
}

/* A file is read as far as it goes and a pipe to its end, but an attach would go on for ever. */
static int print_once(struct session *session)
{
    const struct record_reader *reader = &session->reader;
    const struct top_view *view = &session->view;
    int64_t settled_ms = NEVER;

    for (size_t ranks = 0; !ending_signal; await(reader, -1, REDRAW_MS)) {
        if (take_in(session) < 0)
            return -1;
        if (view->job.rank_count > ranks)
            settled_ms = now_ms() + SETTLE_MS;
        ranks = view->job.rank_count;
        bool awaits = view->present.awaited_ranks && !view->present.missing_hosts &&
                      !view->present.missing_ranks;
        bool may_grow =
            !(view->present.slope <= 0) && !view->soonest && view->present.time_ms < FORECAST_MS;
        bool settled = (now_ms() >= settled_ms && !awaits && !may_grow) ||
                       view->present.time_ms > session->record.run.sampling.timeout_ms;

        if (!reader->behind && (reader->is_file || reader->closed || (session->child && settled))) {
            top_print(stdout, view, session->utf8);
            break;
        }
    }
    return 0;
}

/* The last line that attach has written, or NULL. */
static const char *last_complaint(int complaints, char text[static COMPLAINTS_SHOWN])
{
    struct stat status;

    if (fstat(complaints, &status) < 0)
        return NULL;
    ssize_t length = pread(complaints, text, COMPLAINTS_SHOWN - 1,
                           (off_t)max64(status.st_size - (COMPLAINTS_SHOWN - 1), 0));
    if (length <= 0)
        return NULL;
    text[length - (text[length - 1] == '\n')] = '\0';
    const char *newline = strrchr(text, '\n');

    return newline ? newline + 1 : text;
}

static int show(struct session *session, int keys)
{
    struct top_state state = top_first_state(&session->view);
    char text[COMPLAINTS_SHOWN];

    while (!ending_signal) {
        const char *status = session->reader.behind && session->reader.is_file
                                 ? "Still reading the record: these figures are from earlier."
                                 : last_complaint(session->complaints, text);

        erase();
        top_draw(&(struct top_screen){COLS, LINES, session->utf8, status, put}, &session->view,
                 &state);
        refresh();
        int key = getch();

        if (key == 'q' && !state.typing)
            break;
        if (key == CONTROL_L)
            clearok(curscr, TRUE);
        if (key != ERR) {
            press(&state, key == '\b' || key == '\177' ? KEY_BACKSPACE : key,
                  session->record.has_gpu);
            continue;
        }
        int64_t redraw_ms = now_ms() + max64(REDRAW_MS, 4 * session->update_ms);
        enum waking waking;

        /* A pipe holds little, and its writer would stand still until the next redraw. */
        while ((waking = await(&session->reader, keys, redraw_ms - now_ms())) == WOKE_TO_READ)
            if (record_reader_follow(&session->reader, now_ms() + INTAKE_MS, &session->error) < 0)
                return -1;
        if (waking == WOKE_WITHOUT_TERMINAL)
            break;
        if (take_in(session) < 0)
            return -1;
    }
    return 0;
}

/* The screen is taken only once there is a record, so that a refusal is a plain line. */
static int follow(struct session *session, bool once)
{
    int result = take_in(session);

    while (result == 0 && !ending_signal && !session->record.run.format_version) {
        await(&session->reader, -1, REDRAW_MS);
        result = take_in(session);
    }
    if (result < 0 || ending_signal)
        return result;
    int keys = once ? -1 : terminal_open();

    result = keys < 0 ? print_once(session) : show(session, keys);
    terminal_close();
    return result;
}

/* Closing its pipe ends it. What it says from then on is about that pipe, and is left out. Returns
 * its status. */
static int finish_attach(struct session *session)
{
    char text[COMPLAINTS_SHOWN];
    int status = 0;
    ssize_t length;

    for (off_t at = 0; (length = pread(session->complaints, text, sizeof text, at)) > 0;
         at += length)
        fwrite(text, 1, (size_t)length, stderr);
    close(session->reader.fd);
    waitpid(session->child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_OK;
}

/* It ends with the job, or when its pipe closes. If it cannot attach, it says why among its
 * complaints, writes no record, and exits with status 2. */
static void start_attach(struct session *session, char *const *command)
{
    /* A file, so that attach never waits for the screen to take a complaint. */
    session->complaints = memfd_create("complaints", MFD_CLOEXEC);
    const struct subprocess_setup setup = {command, .fds = {FD_NONE, FD_PIPE, FD_GIVEN},
                                           .given_fd = session->complaints};
    struct subprocess attach;

    if (session->complaints < 0 || subprocess_start(&attach, &setup, &session->error) < 0)
        cli_die("cannot attach: %s", strerror(errno));
    session->reader.fd = attach.fds[STDOUT_FILENO];
    session->child = attach.pid;
}

int main(int argc, char **argv)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    static struct session session = {
        .record = {.timelines.room = ROOM_FOR_SUMMARY, .snapshots_as_timelines = true},
        .view.job.record = &session.record,
        .complaints = -1};

    setlocale(LC_CTYPE, "");
    session.utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    if (argc < 3)
        cli_die("this program is for 'memprofile top' to run");
    session.reader = (struct record_reader){&session.record, .path = argc > 3 ? NULL : argv[2]};
    if (argc > 3)
        start_attach(&session, &argv[2]);
    else if ((session.reader.fd = record_open(argv[2], &session.error)) < 0)
        cli_die("%s", session.error.text);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    int result = follow(&session, strcmp(argv[1], "once") == 0);

    fflush(stdout);
    bool refused = session.child && finish_attach(&session) == STATUS_BAD_INPUT;

    if (ending_signal) {
        signal(ending_signal, SIG_DFL);
        raise(ending_signal);
    }
    if (refused)
        return STATUS_BAD_INPUT;
    if (result < 0)
        cli_die("%s: %s", session.child ? "the attached job's record" : argv[2],
                session.error.text);
    cli_finish_stdout();
    return STATUS_OK;
}
