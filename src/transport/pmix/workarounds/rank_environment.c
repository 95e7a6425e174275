#include "transport/pmix/workarounds/rank_environment.h"

#include <dlfcn.h>
#include <link.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/install.h"
#include "base/text.h"
#include "launchers/launcher.h"
#include "launchers/variables.h"
#include "transport/pmix/workarounds/launch_environment.h"
#include "transport/pmix/workarounds/workaround.h"

typedef pmix_status_t setup_fork(const pmix_proc_t *rank, char ***environment);

static setup_fork *pmixs_setup_fork;
static char library[PATH_MAX];
static char hook[PATH_MAX];

static void set_joined(char ***environment, const char *name, const char *first, const char *second)
{
    char *value;

    first = first ? first : "";
    second = second ? second : "";
    if (asprintf(&value, "%s%s%s", first, *first && *second ? ":" : "", second) < 0)
        return;
    launch_environment_set_in(environment, name, value);
    free(value);
}

static pmix_status_t on_setup_fork(const pmix_proc_t *rank, char ***environment)
{
    if (!environment || !*environment)
        return pmixs_setup_fork(rank, environment);
    const char *options = environment_get(*environment, "ASAN_OPTIONS");
    if (!options || !strstr(options, ASAN_ANY_ORDER))
        set_joined(environment, "ASAN_OPTIONS", options, ASAN_ANY_ORDER);
    const char *list = environment_get(*environment, "LD_PRELOAD");
    if (!list || !text_starts_with(list, library))
        set_joined(environment, "LD_PRELOAD", library, list);
    list = environment_get(*environment, "LD_PRELOAD");
    if (list && !strstr(list, PRELOAD_FILE))
        set_joined(environment, "LD_PRELOAD", list, hook);
    return pmixs_setup_fork(rank, environment);
}

/* The table's layout varies, so the entry is known by what it holds. */
void rank_environment_add_stacks(void)
{
    setup_fork **table = dlsym(RTLD_DEFAULT, "pmix_pnet");
    setup_fork *wanted = (setup_fork *)dlsym(RTLD_DEFAULT, "pmix_pnet_base_setup_fork");
    const ElfW(Sym) *symbol = NULL;
    Dl_info unused;

    if (pmixs_setup_fork || !workaround_is_on(WORKAROUND_RANK_ENVIRONMENT) || !table || !wanted ||
        !dladdr1(table, &unused, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        install_find_beside_library("../" STACKS_FILE, library, NULL) < 0 ||
        install_find_beside_library("../" PRELOAD_FILE, hook, NULL) < 0 || strpbrk(library, " :"))
        return;
    pmixs_setup_fork = wanted;
    for (size_t i = 0; i < symbol->st_size / sizeof *table; i++)
        if (table[i] == wanted)
            table[i] = on_setup_fork;
}
