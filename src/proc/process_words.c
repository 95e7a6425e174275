#include "proc/process_words.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

char *const *process_words_read(struct process_words *words, struct procfs *fs, pid_t pid,
                                const char *file)
{
    size_t count = 0;

    process_words_release(words);
    if (!procfs_read(fs, "/proc/%d/%s", pid, file))
        return NULL;
    buffer_add(&words->text, fs->text.data, fs->text.length);
    for (size_t at = 0; at < words->text.length; at += strlen(words->text.data + at) + 1) {
        char **slot = APPEND(words->list, count);

        if (!slot)
            return NULL;
        *slot = words->text.data + at;
    }
    return !words->text.failed && APPEND(words->list, count) ? words->list : NULL;
}

void process_words_release(struct process_words *words)
{
    buffer_release(&words->text);
    free(words->list);
    *words = (struct process_words){0};
}
