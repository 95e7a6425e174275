#include "view/html/markup.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "view/plain.h"

const unsigned char markup_chart_style[] = {
#include "src/view/html/chart.css.inc"
};

void markup_short_text(FILE *out, const char *text, size_t width)
{
    char *clean = plain_clip(text, width);

    for (const char *at = clean; *at; at++) {
        if (strchr("<>&\"'", *at)) {
            fprintf(out, "&#%d;", *at);
        } else if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf")) {
            fputs("\uFFFD", out); /* XML forbids U+FFFE and U+FFFF */
            at += 2;
        } else {
            putc(*at, out);
        }
    }
    free(clean);
}
