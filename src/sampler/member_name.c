#include "sampler/member_name.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "launchers/program_name.h"

enum {
    LONGEST_PROGRAM = 32,
    LONGEST_LABEL = 20
};

#define LABEL_FLAGS "--name --worker --worker-id --worker_id --rank --local-rank --local_rank"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

static bool is_label(const char *text)
{
    size_t length = strspn(text, LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");

    return length > 0 && length <= LONGEST_LABEL && !text[length] && *text != '-';
}

static void add_label(struct buffer *name, char *const *words)
{
    for (words++; *words; words++) {
        size_t length = strcspn(*words, "=");
        const char *value = (*words)[length] ? *words + length + 1 : words[1];

        if (text_starts_with(*words, "from multiprocessing.")) {
            const char *module = *words + strlen("from ");

            buffer_printf(name, " %.*s", (int)strspn(module, LETTERS "._"), module);
            return;
        }
        if (value && text_has_word(LABEL_FLAGS, *words, length) && is_label(value)) {
            buffer_printf(name, " %.*s %s", (int)length, *words, value);
            return;
        }
    }
}

/* The kernel's name is the start of a program's, unless the process has chosen one. */
static bool has_own_name(const struct identity *identity, char *const *words)
{
    return *identity->name && !text_starts_with(text_basename(words[0]), identity->name) &&
           !text_starts_with(program_name(words), identity->name) &&
           !(words[1] && text_starts_with(text_basename(words[1]), identity->name));
}

static void describe(struct buffer *name, const struct identity *identity, char *const *words)
{
    /* A process that sets its title may have joined all its arguments into the first. */
    if (!*words[0] || strchr(words[0], ' ')) {
        buffer_add_text(name, identity->name);
        return;
    }
    buffer_printf(name, "%.*s", LONGEST_PROGRAM, program_name(words));
    add_label(name, words);
    if (has_own_name(identity, words))
        buffer_printf(name, " (%s)", identity->name);
    else if (identity->forked)
        buffer_add_text(name, " (fork)");
}

void member_name_read(struct procfs *fs, const struct identity *identity,
                      char name[static MEMBER_NAME_SIZE])
{
    SCOPED(process_words) command = {0};
    SCOPED(buffer) text = {0};
    struct identity now;
    char *const *words = process_words_read(&command, fs, identity->pid, "cmdline");

    if (words && *words && process_find_again(fs, identity, &now))
        describe(&text, &now, words);
    if (text.length > 0 || !*name)
        snprintf(name, MEMBER_NAME_SIZE, "%s", text.length > 0 ? text.data : identity->name);
}
