#include "proc/tcp_peers.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    COLUMN_LOCAL = 1,
    COLUMN_REMOTE = 2,
    COLUMN_STATE = 3,
    COLUMN_INODE = 9,
    COLUMNS
};

enum {
    WORD_DIGITS = 8
};

struct search {
    int64_t *inodes; /* of its sockets, in order */
    size_t inode_count;
    bool listens[UINT16_MAX + 1];
    unsigned long state; /* of the sockets that this pass looks at */
    struct in6_addr *peers;
    size_t peer_count;
};

/* The kernel prints each four bytes of an address as one number. */
static void add_peer(struct search *search, const char *text)
{
    size_t count = strcspn(text, ":") / WORD_DIGITS;
    /* The one number of an IPv4 address takes the last place. */
    struct in6_addr peer = {.s6_addr32[2] = htonl(0xffff)};

    for (size_t i = 0; i < count && i < COUNT_OF(peer.s6_addr32); i++) {
        char digits[WORD_DIGITS + 1] = "";

        memcpy(digits, text + i * WORD_DIGITS, WORD_DIGITS);
        peer.s6_addr32[count == 1 ? 3 : i] = (uint32_t)strtoul(digits, NULL, 16);
    }
    for (size_t i = 0; i < search->peer_count; i++)
        if (IN6_ARE_ADDR_EQUAL(&search->peers[i], &peer))
            return;
    *XAPPEND(search->peers, search->peer_count) = peer;
}

static void take_line(struct search *search, char *line)
{
    char *columns[COLUMNS];
    char *rest = NULL;

    for (int i = 0; i < COLUMNS; i++)
        if (!(columns[i] = strtok_r(i ? NULL : line, " ", &rest)))
            return;
    int64_t inode = procfs_number(columns[COLUMN_INODE]);
    const char *colon = strchr(columns[COLUMN_LOCAL], ':');
    if (!colon || strtoul(columns[COLUMN_STATE], NULL, 16) != search->state ||
        !bsearch(&inode, search->inodes, search->inode_count, sizeof inode, compare64_at))
        return;
    uint16_t port = (uint16_t)strtoul(colon + 1, NULL, 16);
    if (search->state == TCP_LISTEN)
        search->listens[port] = true;
    else if (search->listens[port])
        add_peer(search, columns[COLUMN_REMOTE]);
}

struct in6_addr *tcp_peers(struct procfs *fs, pid_t pid, size_t *count)
{
    static const unsigned long passes[] = {TCP_LISTEN, TCP_ESTABLISHED};
    struct search *search = xcalloc(1, sizeof *search);

    FOR_EACH_NAME (entry, fs, "/proc/%d/fd", pid) {
        char target[64] = "";

        if (readlinkat(entry.fd, entry.name, target, sizeof target - 1) > 0 &&
            text_starts_with(target, "socket:["))
            *XAPPEND(search->inodes, search->inode_count) = procfs_number(strchr(target, '[') + 1);
    }
    SORT(search->inodes, search->inode_count, compare64_at);
    for (size_t i = 0; search->inodes && i < COUNT_OF(passes); i++) {
        search->state = passes[i];
        FOR_EACH_LINE (line, fs, "/proc/%d/net/tcp", pid)
            take_line(search, line.text);
        FOR_EACH_LINE (line, fs, "/proc/%d/net/tcp6", pid)
            take_line(search, line.text);
    }
    struct in6_addr *peers = search->peers;
    *count = search->peer_count;
    free(search->inodes);
    free(search);
    return peers;
}
