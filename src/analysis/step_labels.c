#include "analysis/step_labels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

struct labelled {
    const char *label;
    int32_t number;
    int32_t namesakes; /* later steps that would have had this label */
};

static struct labelled *find(const struct table *table, const char *key)
{
    return key ? table_get(table, key, strlen(key)) : NULL;
}

static void add_step(struct step_labels *labels, const struct step *step)
{
    struct labelled *added = must(arena_alloc(&labels->arena, 1, sizeof *added));
    bool is_command = text_equal(step->name, STEP_COMMAND);

    added->number = is_command ? 0 : ++labels->launched;
    char *plain = step->command && *step->command ? xstrdup(step->command)
                  : is_command                    ? xstrdup("the script")
                                                  : xasprintf("step %" PRId32, added->number);
    struct labelled *first = find(&labels->by_label, plain);
    char *label = xstrdup(plain);

    while (first && find(&labels->by_label, label)) {
        free(label);
        label = xasprintf("%s #%" PRId32, plain, ++first->namesakes + 1);
    }
    added->label = must((void *)arena_text(&labels->arena, label));
    xtable_put(&labels->by_name, step->name, strlen(step->name), added);
    xtable_put(&labels->by_label, added->label, strlen(label), added);
    free(label);
    free(plain);
}

void step_labels_update(struct step_labels *labels, const struct record *record)
{
    for (; labels->taken < record->step_count; labels->taken++)
        add_step(labels, &record->steps[labels->taken]);
}

void step_labels_release(struct step_labels *labels)
{
    table_release(&labels->by_name);
    table_release(&labels->by_label);
    arena_release(&labels->arena);
    *labels = (struct step_labels){0};
}

const char *step_label(const struct step_labels *labels, const char *name)
{
    const struct labelled *step = find(&labels->by_name, name);

    return step ? step->label : name;
}

int32_t step_number(const struct step_labels *labels, const char *name)
{
    const struct labelled *step = find(&labels->by_name, name);

    return step ? step->number : text_equal(name, STEP_COMMAND) ? 0 : (int32_t)UNKNOWN;
}
