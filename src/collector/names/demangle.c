#include "collector/names/demangle.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* From libiberty, whose header is in another place on each system, and in none under conda. */
char *cplus_demangle_v3(const char *symbol, int options);
char *rust_demangle(const char *symbol, int options);
enum {
    DMGL_ANSI = 1 << 1
};

/* Compilers write Fortran's names in lower case. */
#define FORTRAN_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

static char *in_module(const char *module, const char *module_end, const char *name, size_t length)
{
    return xasprintf("%.*s::%.*s", (int)(module_end - module), module, (int)length, name);
}

static char *demangle_fortran(const char *symbol)
{
    size_t length = strlen(symbol);
    const char *mark = strstr(symbol, "_MOD_");

    /* GNU: __module_MOD_name */
    if (mark && mark > symbol + 2 && text_starts_with(symbol, "__"))
        return in_module(symbol + 2, mark, mark + 5, strcspn(mark + 5, "."));
    /* Intel: module_mp_name_ */
    mark = strstr(symbol, "_mp_");
    if (mark && *symbol != '_' && mark + 5 < symbol + length && symbol[length - 1] == '_' &&
        strspn(symbol, FORTRAN_LETTERS) == length)
        return in_module(symbol, mark, mark + 4, strlen(mark + 4) - 1);
    /* LLVM: _QMmodulePprocedure and _QMmoduleEvariable */
    if (!text_starts_with(symbol, "_QM"))
        return NULL;
    mark = symbol + 3 + strspn(symbol + 3, FORTRAN_LETTERS);
    if ((*mark == 'P' || *mark == 'E') && !mark[1 + strspn(mark + 1, FORTRAN_LETTERS)])
        return in_module(symbol + 3, mark, mark + 1, strlen(mark + 1));
    return NULL;
}

char *demangle(const char *symbol)
{
    char *rust = rust_demangle(symbol, 0); /* its older names are valid C++ too */

    if (rust)
        return rust;
    return text_starts_with(symbol, "_Z") ? cplus_demangle_v3(symbol, DMGL_ANSI)
                                          : demangle_fortran(symbol);
}

char *demangle_symbol(const char *symbol)
{
    /* Go's names have dots of their own, so only a number or a known word starts a suffix. */
    static const char *const clones[] = {".cold",      ".constprop.", ".isra.",   ".llvm.",
                                         ".lto_priv.", ".part.",      "._omp_fn."};
    char *plain = xasprintf("%.*s", (int)strcspn(symbol, "@"), symbol);

    for (size_t i = 0; i < COUNT_OF(clones); i++) {
        char *suffix = strstr(plain, clones[i]);

        if (suffix && suffix > plain)
            *suffix = '\0';
    }
    char *dot = strchr(plain, '.');
    if (dot && dot > plain && !dot[1 + strspn(dot + 1, "0123456789")])
        *dot = '\0';
    char *name = demangle(plain);
    if (!name)
        return plain;
    free(plain);
    return name;
}

char *demangle_common_block(const char *symbol)
{
    size_t length = strlen(symbol);

    if (strcmp(symbol, "__BLNK__") == 0)
        return xstrdup("COMMON //");
    if (length < 2 || *symbol == '_' || symbol[length - 1] != '_' ||
        strspn(symbol, FORTRAN_LETTERS) != length || strstr(symbol, "_mp_"))
        return NULL;
    return xasprintf("COMMON /%.*s/", (int)length - 1, symbol);
}
