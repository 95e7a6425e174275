/* A library to preload: the call that HUNG_CALL names never returns for a path in a .cache folder,
 * as if its file server had gone. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void hang_if_asked(const char *call, const char *path)
{
    const char *hung = getenv("HUNG_CALL");

    while (hung && strcmp(hung, call) == 0 && strstr(path, "/.cache/"))
        pause();
}

int unlink(const char *name)
{
    hang_if_asked("unlink", name);
    return unlinkat(AT_FDCWD, name, 0);
}

DIR *opendir(const char *name)
{
    DIR *(*next)(const char *);

    hang_if_asked("opendir", name);
    *(void **)&next = dlsym(RTLD_NEXT, "opendir");
    return next(name);
}
