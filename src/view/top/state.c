/* What the user of the live view has chosen to see, and the keys that change it. */
#include "view/top/screen.h"

#include <string.h>

enum {
    ESCAPE = 27
};

static void type(struct top_state *state, struct top_list *list, int key)
{
    size_t length = strlen(list->filter);

    if (key == '\n' || key == ESCAPE)
        state->typing = false;
    if (key == ESCAPE) {
        length = 0;
    } else if (key == TOP_ERASE) {
        while (length > 0 && (list->filter[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key < TOP_UP && length + 1 < sizeof list->filter) {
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

static void go_back(struct top_state *state, struct top_list *list)
{
    if (list->filter[0])
        list->filter[0] = '\0';
    else if (state->level > LEVEL_HOSTS)
        state->level--;
}

static void sort_by(struct top_state *state, int key)
{
    for (enum top_column_id i = 0; i < COLUMN_COUNT; i++) {
        if (!key || top_columns[i].key != key || (top_columns[i].is_gpu && !state->has_gpu))
            continue;
        state->reversed = state->sort == i && !state->reversed;
        state->sort = i;
        state->lists[state->level].cursor = 0;
    }
}

bool top_press(struct top_state *state, int key)
{
    struct top_list *list = &state->lists[state->level];
    size_t step = key == TOP_PAGE_UP || key == TOP_PAGE_DOWN ? state->page : 1;

    if (state->typing) {
        type(state, list, key);
        return true;
    }
    switch (key) {
    case 'q':
        return false;
    case 'k':
    case TOP_UP:
    case TOP_PAGE_UP:
        list->cursor -= step < list->cursor ? step : list->cursor;
        break;
    case 'j':
    case TOP_DOWN:
    case TOP_PAGE_DOWN:
        list->cursor += step;
        break;
    case TOP_FIRST:
        list->cursor = 0;
        break;
    case TOP_LAST:
        list->cursor = SIZE_MAX / 2;
        break;
    case '\n':
    case TOP_OPEN:
        if (state->level < LEVEL_PROCESSES && state->selected.host)
            enter(state, state->level + 1, state->selected);
        break;
    case '\t':
        enter(state, state->level == LEVEL_HOSTS ? LEVEL_RANKS : LEVEL_HOSTS,
              (struct top_place){0});
        break;
    case ESCAPE:
    case TOP_BACK:
    case TOP_ERASE:
        go_back(state, list);
        break;
    case '/':
        state->typing = true;
        break;
    default:
        sort_by(state, key);
    }
    return true;
}
