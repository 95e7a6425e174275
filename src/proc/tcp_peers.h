/* Who has connected to a process over TCP. */
#ifndef PROC_TCP_PEERS_H
#define PROC_TCP_PEERS_H

#include <netinet/in.h>

#include "proc/procfs.h"

/* The far address of each connection that it has accepted, once each, in an array to be freed. An
 * IPv4 address is given in its mapped form. */
struct in6_addr *tcp_peers(struct procfs *fs, pid_t pid, size_t *count);

#endif
