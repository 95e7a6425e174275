#include "view/plain.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    LONGEST_NUMBER = 8
};

char *plain_clean(const char *text)
{
    size_t size = 4 * (text ? strlen(text) : 0) + 1; /* a byte can become \xNN */

    return text_clean(text, xcalloc(size, 1), size);
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

size_t plain_length(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += starts_character(*text);
    return count;
}

static const char *skip_characters(const char *text, size_t count)
{
    while (count > 0)
        count -= starts_character(*++text);
    return text;
}

/* Move a cut by `step` until it is not within a number, whose rest would read as another. */
static const char *outside_number(const char *text, const char *cut, int step)
{
    static const char digits[] = "0123456789.";

    for (const char *at = cut; labs(at - cut) <= LONGEST_NUMBER; at += step)
        if (at == text || !*at || !strchr(digits, at[-1]) || !strchr(digits, *at))
            return at;
    return cut;
}

char *plain_clip(const char *text, size_t longest)
{
    char *clean = plain_clean(text);
    size_t count = plain_length(clean), kept = longest > 0 ? longest - 1 : 0;

    if (count <= longest)
        return clean;
    const char *head = outside_number(clean, skip_characters(clean, kept / 2), -1);
    const char *tail = outside_number(clean, skip_characters(clean, count - (kept + 1) / 2), 1);
    char *clipped = xasprintf("%.*s…%s", (int)(head - clean), clean, tail);

    free(clean);
    return clipped;
}

char *plain_clip_among(const char *const *names, size_t count, size_t index, size_t longest)
{
    const char *name = names[index];
    char *clipped = plain_clip(name, longest);
    size_t shared = SIZE_MAX;

    for (size_t i = 0; i < count && strstr(clipped, "…"); i++) {
        char *other = plain_clip(names[i], longest);
        size_t same = 0;

        while (name[same] && name[same] == names[i][same])
            same++;
        if (name[same] != names[i][same] && same < shared && strcmp(clipped, other) == 0)
            shared = same;
        free(other);
    }
    if (shared == SIZE_MAX)
        return clipped;
    /* A little of what is shared stays, so that node017 does not become 7. */
    shared -= shared < longest / 4 ? shared : longest / 4;
    while (shared > 0 && !starts_character(name[shared]))
        shared--;
    char *rest = xasprintf("…%s", name + shared);
    free(clipped);
    clipped = plain_clip(rest, longest);
    free(rest);
    return clipped;
}
