#include "base/shell.h"

#include <string.h>

void shell_quote(struct buffer *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";

    if (*word && !word[strspn(word, plain)]) {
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

void shell_assign(struct buffer *out, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(out, "%s=", name);
    shell_quote(out, value);
    buffer_add_text(out, " ");
}
