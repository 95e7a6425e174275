#include "transport/tcp/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct addresses {
    union address all[MAX_ADDRESSES];
    size_t count;
};

int listener_parse_ports(const char *text, struct listen_options *options, struct error *error)
{
    const char *dash = strchr(text, '-');
    char first_text[16];
    int64_t first;
    int64_t last;

    snprintf(first_text, sizeof first_text, "%.*s", (int)strcspn(text, "-"), text);
    if (parse_count(first_text, 1, 65535, &first, NULL) < 0 ||
        parse_count(dash ? dash + 1 : text, first, 65535, &last, NULL) < 0)
        return fail(error, "'%.60s' is not a port or a range of ports, like 40000-40100", text);
    options->first_port = (int)first;
    options->last_port = (int)last;
    return 0;
}

static socklen_t size_of(const struct sockaddr *address)
{
    return address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

static bool is_same(const struct sockaddr *a, const struct sockaddr *b)
{
    union address x = {0};
    union address y = {0};

    memcpy(&x, a, size_of(a));
    memcpy(&y, b, size_of(b));
    return a->sa_family == b->sa_family &&
           (a->sa_family == AF_INET ? x.v4.sin_addr.s_addr == y.v4.sin_addr.s_addr
                                    : IN6_ARE_ADDR_EQUAL(&x.v6.sin6_addr, &y.v6.sin6_addr));
}

static bool is_wanted(const struct ifaddrs *interface, const char *wanted,
                      const struct addrinfo *resolved)
{
    if (!wanted || strcmp(interface->ifa_name, wanted) == 0)
        return true;
    for (; resolved; resolved = resolved->ai_next)
        if (is_same(resolved->ai_addr, interface->ifa_addr))
            return true;
    return false;
}

/* This host's addresses that match, IPv4 first. */
static int gather(const char *wanted, struct addresses *found, struct error *error)
{
    static const int families[] = {AF_INET, AF_INET6};
    struct addrinfo *resolved = NULL;
    struct ifaddrs *interfaces;

    found->count = 0;
    if (getifaddrs(&interfaces) < 0)
        return fail(error, "cannot list this host's addresses: %s", strerror(errno));
    if (wanted && if_nametoindex(wanted) == 0 &&
        getaddrinfo(wanted, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &resolved) != 0)
        resolved = NULL;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const struct ifaddrs *at = interfaces; at && found->count < MAX_ADDRESSES;
             at = at->ifa_next) {
            union address *next = &found->all[found->count];

            if (!at->ifa_addr || at->ifa_addr->sa_family != families[i] ||
                !(at->ifa_flags & IFF_UP) || !is_wanted(at, wanted, resolved))
                continue;
            memcpy(next, at->ifa_addr, size_of(at->ifa_addr));
            found->count += families[i] == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&next->v6.sin6_addr);
        }
    }
    if (resolved)
        freeaddrinfo(resolved);
    freeifaddrs(interfaces);
    if (found->count == 0)
        return wanted
                   ? fail(error, "'%.100s' is no address, name or interface of this host", wanted)
                   : fail(error, "this host has no network address");
    return 0;
}

int listener_load_options(struct listen_options *options, struct error *error)
{
    const char *address = getenv("MEMPROFILE_ADDRESS");
    const char *ports = getenv("MEMPROFILE_PORTS");
    struct addresses found;

    *options = (struct listen_options){.address = address && *address ? address : NULL};
    if (ports && *ports && listener_parse_ports(ports, options, error) < 0)
        return fail(error, "--ports: %s", error->text);
    if (options->address && gather(address, &found, error) < 0)
        return fail(error, "--address: %s", error->text);
    return 0;
}

static in_port_t *port_of(union address *address)
{
    return address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port;
}

/* Returns the socket and leaves the port in `address`; or -1 with errno. */
static int bind_in_range(union address *address, const struct listen_options *options)
{
    for (int port = options->first_port;; port++) {
        int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        socklen_t size = size_of(&address->any);

        if (fd < 0)
            return -1;
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
        /* A connection that says nothing does not even reach us. */
        setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){5}, sizeof(int));
        *port_of(address) = htons((uint16_t)port);
        if (bind(fd, &address->any, size) == 0 && listen(fd, 65535) == 0 &&
            getsockname(fd, &address->any, &size) == 0)
            return fd;
        int problem = errno;
        close(fd);
        errno = problem;
        if (port >= options->last_port)
            return -1;
    }
}

int listener_open(const struct listen_options *options, struct credentials *credentials,
                  struct error *error)
{
    struct addresses found;

    if (gather(options->address, &found, error) < 0)
        return -1;
    if (options->address)
        found.count = 1;
    /* The wildcard of IPv6, which is last if there is any, takes IPv4 too. */
    union address bound =
        options->address
            ? found.all[0]
            : (union address){.v6.sin6_family = found.all[found.count - 1].any.sa_family};
    int fd = bind_in_range(&bound, options);
    if (fd < 0 && options->first_port)
        return fail(error, "cannot listen on any port from %d to %d: %s", options->first_port,
                    options->last_port, strerror(errno));
    if (fd < 0)
        return fail(error, "cannot listen for agents: %s", strerror(errno));
    for (size_t i = 0; i < found.count; i++) {
        const union address *address = &found.all[i];
        bool is_v4 = address->any.sa_family == AF_INET;
        char text[INET6_ADDRSTRLEN];

        inet_ntop(address->any.sa_family,
                  is_v4 ? (const void *)&address->v4.sin_addr
                        : (const void *)&address->v6.sin6_addr,
                  text, sizeof text);
        snprintf(credentials->addresses[i], ADDRESS_SIZE, is_v4 ? "%s:%d" : "[%s]:%d", text,
                 ntohs(*port_of(&bound)));
    }
    credentials->address_count = found.count;
    return fd;
}
