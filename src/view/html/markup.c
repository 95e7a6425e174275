#include "view/html/markup.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

const unsigned char markup_chart_style[] = {
#include "src/view/html/chart.css.inc"
};
const unsigned char markup_page_style[] = {
#include "src/view/html/page.css.inc"
};
const unsigned char markup_page_script[] = {
#include "src/view/html/page.js.inc"
};

void markup_short_text(FILE *out, const char *text, size_t width)
{
    size_t size = 4 * (text ? strlen(text) : 0) + 16;
    char *clean = text_clean(text, xcalloc(size, 1), size);

    for (const char *at = clean; *at; width--) {
        uint32_t character = 0;
        size_t length = text_decode(at, &character);

        if (length == 0 || (width <= 1 && at[length])) {
            fputs("…", out);
            break;
        }
        if (character < 0x80 && strchr("<>&\"'", (int)character))
            fprintf(out, "&#%u;", (unsigned)character);
        else if (character == 0xfffe || character == 0xffff) /* XML forbids these */
            fputs("\uFFFD", out);
        else
            fwrite(at, 1, length, out);
        at += length;
    }
    free(clean);
}

void markup_text(FILE *out, const char *text)
{
    markup_short_text(out, text, MARKUP_TEXT_LIMIT);
}
