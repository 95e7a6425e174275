/* A call stack, innermost first, as lines of "MODULE SYMBOL". C++ names are libiberty's to read, as
 * DWARF is libdw's: both run in a process that may crash. */
#include <stdlib.h>
#include <string.h>

#include "analysis/stacks/origin.h"
#include "base/alloc.h"
#include "base/arena.h"
#include "base/text.h"
#include "collector/names/demangle.h"
#include "fuzz.h"

void fuzz_names(const char *data, size_t size)
{
    struct arena arena = {0};
    struct frame *frames = NULL;
    char *text = xstrdup(data);
    size_t count = 0;

    for (char *rest = text, *symbol; (symbol = strsep(&rest, "\n"));) {
        const char *module = strsep(&symbol, " ");
        struct frame *frame = XAPPEND(frames, count);

        frame->module = *module ? module : NULL;
        if (!symbol || text_starts_with(symbol, "_Z"))
            continue;
        char *name = demangle_symbol(symbol);

        REQUIRE(name && strlen(name) <= strlen(symbol));
        frame->function = arena_text(&arena, name);
        free(name);
        free(demangle_common_block(symbol));
    }
    size_t kept = call_stack_trim(frames, count);

    REQUIRE(kept <= count);
    call_stack_is_of_mpi(size % 2 ? SITE_HEAP : SITE_SHARED, frames, kept);
    arena_release(&arena);
    free(frames);
    free(text);
}
