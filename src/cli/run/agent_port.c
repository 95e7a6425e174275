#include "cli/run/agent_port.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "launchers/environment.h"
#include "launchers/variables.h"

int reception_open(struct reception *reception, struct error *error)
{
    if (reception->hub)
        return 0;
    if (contact_create(&reception->contact, reception->sampling, error) < 0)
        return -1;
    int listener = listener_open(&reception->listen, &reception->contact, error);
    if (listener < 0)
        return -1;
    reception->hub = hub_create(reception->base, listener, &reception->contact, reception->handlers,
                                reception->context);
    /* Most launches carry the environment and never need the file. */
    reception->contact_file = contact_save(&reception->contact, NULL);
    return 0;
}

void reception_release(struct reception *reception)
{
    hub_destroy(reception->hub);
    if (reception->contact_file)
        unlink(reception->contact_file);
    free(reception->contact_file);
}

void reception_export(const struct reception *reception)
{
    struct buffer text = {0};

    contact_format(&reception->contact, &text);
    setenv(CONTACT_VARIABLE, buffer_text(&text), 1);
    if (reception->contact_file)
        setenv(CONTACT_FILE_VARIABLE, reception->contact_file, 1);
    buffer_release(&text);
}

void reception_greet(struct reception *reception, struct launch *launch, int socket)
{
    struct buffer reply = {0};

    buffer_add_text(&reply, CONTACT_VARIABLE "=");
    contact_format(&reception->contact, &reply);
    buffer_add(&reply, "", 1);
    if (reception->contact_file)
        launch_set(&reply, CONTACT_FILE_VARIABLE "=%s", reception->contact_file);
    if (launch) {
        if (launch->role == ROLE_LAUNCH && !environment_get(launch->environment, LAUNCH_VARIABLE))
            launch_set(&reply, LAUNCH_VARIABLE "=%u", reception->launches);
        launch->preload = reception->preload;
        launch->contact_file = reception->contact_file;
        launch_prepare(launch, reception->launches++, &reply);
    }
    send(socket, reply.data, reply.length, MSG_NOSIGNAL);
    buffer_release(&reply);
}
