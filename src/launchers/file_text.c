#include "launchers/file_text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_to_read(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool file_holds(const char *path, const char *text)
{
    int file = open_to_read(path);
    struct stat status;
    bool found = false;

    if (file < 0)
        return false;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
        size_t size = (size_t)status.st_size;
        void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);

        if (bytes != MAP_FAILED) {
            found = memmem(bytes, size, text, strlen(text)) != NULL;
            munmap(bytes, size);
        }
    }
    close(file);
    return found;
}

bool file_is_compiled(const char *path)
{
    char magic[4];
    int file = open_to_read(path);

    if (file < 0)
        return true;
    bool is_elf = read(file, magic, sizeof magic) == sizeof magic && !memcmp(magic, "\177ELF", 4);
    close(file);
    return is_elf;
}
