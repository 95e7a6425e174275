/* With -DNAME, a library whose one function allocates. Without, a program that keeps 16 MiB from
 * first.so, unloads it, and takes 8 MiB from second.so. With an argument, it then puts the first
 * file in the second's place. */
#include <stdlib.h>
#include <string.h>

#ifdef NAME
void *NAME(size_t size);

void *NAME(size_t size)
{
    return memset(malloc(size), 1, size);
}
#else
#include <dlfcn.h>
#include <stdio.h>

#include <memprofile.h>

static void *take(const char *path, const char *name, size_t size)
{
    void *library = dlopen(path, RTLD_NOW);

    if (!library)
        abort();
    ((void *(*)(size_t))dlsym(library, name))(size);
    return library;
}

int main(int argc, char **argv)
{
    (void)argv;
    dlclose(take("./first.so", "first", 16 << 20));
    take("./second.so", "second", 8 << 20);
    if (argc > 1 && rename("first.so", "second.so") < 0)
        abort();
    memprofile_mark("full");
    return 0;
}
#endif
