#include "cli/listen_options.h"

#include "cli/cli.h"

struct listen_options cli_listen_options(void)
{
    struct listen_options listen = {.address = cli_variable("MEMPROFILE_ADDRESS")};
    const char *ports = cli_variable("MEMPROFILE_PORTS");
    struct error error;

    if (ports && listener_parse_ports(ports, &listen, &error) < 0)
        cli_die("--ports: %s", error.text);
    if (listener_check(&listen, &error) < 0)
        cli_die("--address: %s", error.text);
    return listen;
}
