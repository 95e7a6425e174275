#include "accounting/slurm.h"

#include <string.h>
#include <strings.h>

struct state {
    const char *name;
    const char *code;
    bool finished;
};

/* The commonest first. Unfinished states matter only where they start like a finished one. */
static const struct state states[] = {
    {"COMPLETED", "CD", true},   {"FAILED", "F", true},          {"CANCELLED", "CA", true},
    {"TIMEOUT", "TO", true},     {"OUT_OF_MEMORY", "OOM", true}, {"NODE_FAIL", "NF", true},
    {"PREEMPTED", "PR", true},   {"BOOT_FAIL", "BF", true},      {"DEADLINE", "DL", true},
    {"COMPLETING", "CG", false}, {"CONFIGURING", "CF", false},   {"PENDING", "PD", false},
};

static bool is_start_of(const char *text, size_t length, const char *word)
{
    return (*text & ~0x20) == *word && strnlen(word, length) == length &&
           strncasecmp(text, word, length) == 0;
}

bool slurm_state_is_finished(const char *state, size_t length)
{
    size_t word = 0;
    bool finished = false;

    if (length == strlen("COMPLETED") && memcmp(state, "COMPLETED", length) == 0)
        return true;
    while (word < length && state[word] != ' ' && state[word] != '+')
        word++;
    bool is_cut = word < length && state[word] == '+';
    for (const struct state *known = states; word && known < states + COUNT_OF(states); known++) {
        if (is_start_of(state, word, known->name) && (is_cut || !known->name[word])) {
            if (!known->finished || !known->name[word])
                return known->finished;
            finished = true;
        } else if (!is_cut && is_start_of(state, word, known->code) && !known->code[word]) {
            return known->finished;
        }
    }
    return finished;
}

bool slurm_state_is_out_of_memory(const char *state, size_t length)
{
    return length >= 3 && (is_start_of(state, 3, "OUT") || is_start_of(state, 3, "OOM"));
}

void slurm_note_no_steps(struct job_list *list, const char *file)
{
    job_list_note(list, "%s has no steps, and only steps have a use; run sacct without -X", file);
}
