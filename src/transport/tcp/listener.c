#include "transport/tcp/listener.h"

#include <errno.h>
#include <event2/util.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "base/words.h"

/* "40000-40100" or "40000". */
static int parse_ports(const char *text, struct listen_options *options, struct error *error)
{
    const char *dash = strchr(text, '-');

    if (parse_count(lasting("%.*s", (int)strcspn(text, "-"), text), 1, 65535, &options->first_port,
                    NULL) < 0 ||
        parse_count(dash ? dash + 1 : text, options->first_port, 65535, &options->last_port, NULL) <
            0)
        return fail(error, "--ports: '%.60s' is not a port or a range of ports, like 40000-40100",
                    text);
    return 0;
}

/* "10.0.0.1" or "[::1]". One that is only for its own link has a '%'. */
static const char *address_text(const struct sockaddr *address)
{
    char text[NI_MAXHOST] = "";

    getnameinfo(address, sizeof(struct sockaddr_in6), text, sizeof text, NULL, 0, NI_NUMERICHOST);
    return lasting(address->sa_family == AF_INET ? "%s" : "[%s]", text);
}

static bool is_wanted(const struct ifaddrs *interface, const char *wanted,
                      const struct addrinfo *resolved)
{
    if (!wanted || strcmp(interface->ifa_name, wanted) == 0)
        return true;
    for (; resolved; resolved = resolved->ai_next)
        if (text_equal(address_text(resolved->ai_addr), address_text(interface->ifa_addr)))
            return true;
    return false;
}

/* This host's addresses that match, IPv4 first. */
static int gather(const char *wanted, struct words *found, struct error *error)
{
    static const int families[] = {AF_INET, AF_INET6};
    struct addrinfo *resolved = NULL;
    struct ifaddrs *interfaces;

    if (getifaddrs(&interfaces) < 0)
        return fail(error, "cannot list this host's addresses: %s", strerror(errno));
    if (wanted && if_nametoindex(wanted) == 0 &&
        getaddrinfo(wanted, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &resolved) != 0)
        resolved = NULL;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next)
            if (at->ifa_addr && at->ifa_addr->sa_family == families[i] && at->ifa_flags & IFF_UP &&
                is_wanted(at, wanted, resolved) && !strchr(address_text(at->ifa_addr), '%') &&
                found->count < (wanted ? 1 : MAX_ADDRESSES))
                words_add(found, "%s", address_text(at->ifa_addr));
    if (resolved)
        freeaddrinfo(resolved);
    freeifaddrs(interfaces);
    if (found->count == 0 && wanted)
        return fail(error, "'%.100s' is no address, name or interface of this host", wanted);
    return found->count ? 0 : fail(error, "this host has no network address");
}

int listener_load_options(struct listen_options *options, struct error *error)
{
    const char *address = getenv("MEMPROFILE_ADDRESS");
    const char *ports = getenv("MEMPROFILE_PORTS");
    SCOPED(words) found = {0};

    *options = (struct listen_options){.address = address && *address ? address : NULL};
    if (ports && *ports && parse_ports(ports, options, error) < 0)
        return -1;
    if (options->address && gather(address, &found, error) < 0)
        return fail(error, "--address: %s", error->text);
    return 0;
}

/* Returns the socket and sets `port`, which may be 0 for any; or -1 with errno. */
static int listen_at(const char *host, int64_t *port)
{
    union {
        struct sockaddr any;
        struct sockaddr_in6 with_port; /* which is in the same place for IPv4 */
    } address = {0};
    int size = sizeof address;

    evutil_parse_sockaddr_port(host, &address.any, &size);
    address.with_port.sin6_port = htons((uint16_t)*port);
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    /* A connection that says nothing does not even reach us. */
    setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){5}, sizeof(int));
    if (bind(fd, &address.any, (socklen_t)size) < 0 || listen(fd, 65535) < 0 ||
        getsockname(fd, &address.any, &(socklen_t){sizeof address}) < 0) {
        close(fd);
        return -1;
    }
    *port = ntohs(address.with_port.sin6_port);
    return fd;
}

int listener_open(const struct listen_options *options, struct credentials *credentials,
                  struct error *error)
{
    SCOPED(words) found = {0};

    if (gather(options->address, &found, error) < 0)
        return -1;
    /* The wildcard of IPv6, which is last if there is any, takes IPv4 too. */
    const char *last = found.list[found.count - 1];
    const char *host = options->address ? last : *last == '[' ? "[::]" : "0.0.0.0";
    int64_t port = options->first_port;
    int fd;
    while ((fd = listen_at(host, &port)) < 0 && port < options->last_port)
        port++;
    if (fd < 0 && options->first_port)
        return fail(error, "cannot listen on any port from %d to %d: %s", (int)options->first_port,
                    (int)options->last_port, strerror(errno));
    if (fd < 0)
        return fail(error, "cannot listen for agents: %s", strerror(errno));
    for (size_t i = 0; i < found.count; i++)
        snprintf(credentials->addresses[i], ADDRESS_SIZE, "%s:%d", found.list[i], (int)port);
    credentials->address_count = found.count;
    return fd;
}
