#include "cli/run/agent_port.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "launchers/launcher.h"
#include "launchers/variables.h"
#include "transport/tcp/tls.h"

int agent_port_open(struct agent_port *port, struct error *error)
{
    if (port->server)
        return 0;
    if (tls_init(error) < 0 || credentials_create(&port->credentials, port->sampling, error) < 0)
        return -1;
    int listener = listener_open(&port->listen, &port->credentials, error);
    if (listener < 0)
        return -1;
    port->server =
        server_create(port->base, listener, &port->credentials, port->handlers, port->context);
    /* Most launches carry the environment and never need the file. */
    port->credentials_file = credentials_save(&port->credentials, error);
    if (!port->credentials_file && errno == ETIMEDOUT)
        say("warning: %s; ranks that do not inherit this environment will not be seen",
            error->text);
    return 0;
}

void agent_port_release(struct agent_port *port)
{
    server_destroy(port->server);
    if (port->credentials_file)
        credentials_remove(port->credentials_file);
    free(port->credentials_file);
}

void agent_port_export(const struct agent_port *port)
{
    struct buffer text = {0};

    credentials_format(&port->credentials, &text);
    setenv(CREDENTIALS_VARIABLE, buffer_text(&text), 1);
    if (port->credentials_file)
        setenv(CREDENTIALS_FILE_VARIABLE, port->credentials_file, 1);
    buffer_release(&text);
}

void agent_port_answer(struct agent_port *port, struct launch *launch, int socket)
{
    struct buffer reply = {0};

    buffer_add_text(&reply, CREDENTIALS_VARIABLE "=");
    credentials_format(&port->credentials, &reply);
    buffer_add(&reply, "", 1);
    if (port->credentials_file)
        launch_set(&reply, CREDENTIALS_FILE_VARIABLE "=%s", port->credentials_file);
    if (launch) {
        if (launch->role == ROLE_LAUNCH && !environment_get(launch->environment, LAUNCH_VARIABLE))
            launch_set(&reply, LAUNCH_VARIABLE "=%u", port->launches);
        launch->preload = port->preload;
        launch->credentials_file = port->credentials_file;
        launch_prepare(launch, port->launches++, &reply);
    }
    send(socket, reply.data, reply.length, MSG_NOSIGNAL);
    buffer_release(&reply);
}
