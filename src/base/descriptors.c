#include "base/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

void descriptors_close_from(int first, int kept)
{
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct dirent64 space[8];

    for (long length; (length = syscall(SYS_getdents64, folder, space, sizeof space)) > 0;) {
        const struct dirent64 *entry;

        for (long at = 0; at < length; at += entry->d_reclen) {
            entry = (const void *)((const char *)space + at);
            const char *name = entry->d_name;
            int fd = text_take_number(&name);

            if (fd >= first && fd != kept && fd != folder)
                close(fd);
        }
    }
    if (folder >= 0)
        close(folder);
}
