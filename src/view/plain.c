#include "view/plain.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

char *plain_clean(const char *text)
{
    size_t size = 4 * (text ? strlen(text) : 0) + 1; /* a byte can become \xNN */

    return text_clean(text, xcalloc(size, 1), size);
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static size_t count_characters(const char *text)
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

char *plain_clip(const char *text, size_t longest, const char *ellipsis)
{
    char *clean = plain_clean(text);
    size_t count = count_characters(clean), cut = count_characters(ellipsis);
    size_t kept = longest > cut ? longest - cut : 0;

    if (count <= longest)
        return clean;
    char *clipped = xasprintf("%.*s%s%s", (int)(skip_characters(clean, kept / 2) - clean), clean,
                              ellipsis, skip_characters(clean, count - (kept - kept / 2)));
    free(clean);
    return clipped;
}
