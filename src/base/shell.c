#include "base/shell.h"

#include <string.h>

bool shell_is_plain(const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";
    return *word && !word[strspn(word, plain)];
}

void shell_quote(struct buffer *out, const char *word)
{
    if (shell_is_plain(word)) {
        buffer_add_text(out, word);
        return;
    }
    buffer_add_text(out, "'");
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add(out, word, 1);
    }
    buffer_add_text(out, "'");
}

void shell_join(struct buffer *out, char *const *words)
{
    for (size_t i = 0; words[i]; i++) {
        if (i > 0)
            buffer_add_text(out, " ");
        shell_quote(out, words[i]);
    }
}
