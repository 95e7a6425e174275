/* Where agents may reach this host, as --address and --ports left it in their variables. */
#ifndef CLI_LISTEN_OPTIONS_H
#define CLI_LISTEN_OPTIONS_H

#include "transport/tcp/listener.h"

/* It exits if either is bad. */
struct listen_options cli_listen_options(void);

#endif
