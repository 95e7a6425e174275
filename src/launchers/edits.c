#include "launchers/edits.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/text.h"

bool is_edit(const char *setting)
{
    return *setting && strchr("+0123456789", *setting);
}

void edits_apply(char *const *words, const char *settings, size_t length)
{
    const char *end = settings + length;
    size_t word_count = 0;
    size_t edit_count = 0;

    for (const char *at = settings; at < end; at += strlen(at) + 1)
        edit_count += is_edit(at);
    if (edit_count == 0)
        return;
    while (words[word_count])
        word_count++;

    char *edited[word_count + edit_count + 1];
    size_t count = 0;
    size_t taken = 0;
    for (const char *at = settings; at < end; at += strlen(at) + 1) {
        const char *word = at + (*at == '+');

        if (!is_edit(at))
            continue;
        size_t index = (size_t)text_take_number(&word);
        if (index < taken || index >= word_count || *word != '=')
            return;
        while (taken < index)
            edited[count++] = words[taken++];
        edited[count++] = (char *)word + 1;
        taken += *at != '+';
    }
    memcpy(edited + count, words + taken, (word_count - taken + 1) * sizeof *words);
    execv((const char *)getauxval(AT_EXECFN), edited); /* NOLINT(performance-no-int-to-ptr) */
}
