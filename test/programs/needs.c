/* needs KIND: hold 64 MiB in a way that PSS alone misjudges, until the file `stop` exists. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

enum {
    SIZE = 64 << 20
};

static int filled(int fd)
{
    static char block[1 << 16];

    for (size_t at = 0; at < SIZE; at += sizeof block)
        if (write(fd, block, sizeof block) != sizeof block)
            _exit(1);
    return fsync(fd) == 0 ? fd : -1;
}

static char *touched(char *memory)
{
    return memset(memory, 1, SIZE);
}

static char *mapped(int flags, int fd)
{
    return mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags, fd, 0);
}

int main(int argc, char **argv)
{
    const char *kind = argc == 2 ? argv[1] : "";
    int segment = -1;

    if (strcmp(kind, "segment") == 0) {
        segment = shmget(IPC_PRIVATE, SIZE, 0600);
        /* In pieces, so that the need is highest at the end, whenever the samples fall. */
        for (size_t at = 0; at < SIZE; at += SIZE / 64) {
            char *start = shmat(segment, NULL, 0);

            memset(start + at, 1, SIZE / 64);
            shmdt(start);
        }
        memset(mapped(MAP_PRIVATE | MAP_ANONYMOUS, -1), 1, SIZE / 16);
    } else if (strcmp(kind, "nameless") == 0) {
        filled(memfd_create("needs", 0));
    } else if (strcmp(kind, "window") == 0) {
        touched(mapped(MAP_SHARED, filled(open("/dev/shm/window", O_RDWR | O_CREAT, 0600))));
    } else if (strcmp(kind, "database") == 0) {
        int fd = filled(open("database", O_RDWR | O_CREAT, 0600));

        if (mmap(NULL, SIZE, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0) == MAP_FAILED)
            return 1;
    } else if (strcmp(kind, "freed") == 0) {
        madvise(touched(mapped(MAP_PRIVATE | MAP_ANONYMOUS, -1)), SIZE, MADV_FREE);
        touched(mapped(MAP_PRIVATE | MAP_ANONYMOUS, -1));
    } else {
        return 2;
    }
    close(creat("ready", 0600));
    while (access("stop", F_OK) != 0)
        usleep(20000);
    return segment >= 0 && shmctl(segment, IPC_RMID, NULL) < 0;
}
