#include "view/writer.h"

void document_finish(struct document *document, enum document_format format, FILE *out)
{
    if (format == DOCUMENT_HTML)
        page_write(document, out);
    else if (format == DOCUMENT_MARKDOWN)
        markdown_write(document, out);
    else
        terminal_write(document, out);
    document_free(document);
}
