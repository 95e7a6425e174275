#include "base/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"

struct words lasting_texts;

char *words_add(struct words *words, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(XAPPEND(words->list, words->count), format, arguments);
    va_end(arguments);
    if (length < 0)
        out_of_memory();
    *XAPPEND(words->list, words->count) = NULL;
    return words->list[--words->count - 1];
}

void words_extend(struct words *words, char *const *list)
{
    for (; list && *list; list++)
        words_add(words, "%s", *list);
}

void words_split(struct words *words, const char *text)
{
    for (size_t length; (length = text_next_word(&text)); text += length)
        words_add(words, "%.*s", (int)length, text);
}

void words_release(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->list[i]);
    free(words->list);
    *words = (struct words){0};
}

char *words_join(const struct words *words, const char *between)
{
    SCOPED(buffer) text = {0};

    for (size_t i = 0; i < words->count; i++)
        buffer_printf(&text, "%s%s", i ? between : "", words->list[i]);
    if (text.failed)
        out_of_memory();
    return lasting("%s", buffer_text(&text));
}
