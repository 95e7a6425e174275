/* embed LIBPYTHON ARGUMENT...: opens an interpreter, and runs it as python would be. With
 * -DVERSION, a library that stands in for an interpreter of that version. */
#ifdef VERSION
#include <memprofile.h>
#include <string.h>
#include <sys/mman.h>

const char *Py_GetVersion(void);
int Py_IsInitialized(void);
int Py_BytesMain(int argc, char **argv);

const char *Py_GetVersion(void)
{
    return VERSION " (main)";
}

int Py_IsInitialized(void)
{
    return 0;
}

int Py_BytesMain(int argc, char **argv)
{
    (void)argc, (void)argv;
    for (int arena = 0; arena < 32; arena++)
        memset(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
               1 << 20);
    memprofile_mark("full");
    return 0;
}
#else
#include <dlfcn.h>

int main(int argc, char **argv)
{
    void *python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);

    return python ? ((int (*)(int, char **))dlsym(python, "Py_BytesMain"))(argc - 1, argv + 1) : 2;
}
#endif
