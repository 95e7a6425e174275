/* What an agent needs to reach `memprofile run` and prove itself. It travels as one line of text,
 * in the environment or in a file that only the user can read, and never on a command line. */
#ifndef TRANSPORT_TCP_CREDENTIALS_H
#define TRANSPORT_TCP_CREDENTIALS_H

#include "base/buffer.h"
#include "record/settings.h"

enum {
    SECRET_SIZE = 32,
    MAX_ADDRESSES = 16,
    ADDRESS_SIZE = 64
};

struct credentials {
    char run[17]; /* random too, and no secret */
    unsigned char secret[SECRET_SIZE];
    struct sampling sampling;
    char host[256];                              /* the collector's */
    char addresses[MAX_ADDRESSES][ADDRESS_SIZE]; /* "10.0.0.1:4000" or "[::1]:4000" */
    size_t address_count;
};

/* A new run's name and secret, with no addresses yet. */
int credentials_create(struct credentials *credentials, const struct sampling *sampling,
                       struct error *error);

/* Valid until the next call. */
const char *credentials_text(const struct credentials *credentials);

/* Read it from CREDENTIALS_VARIABLE, or from the file that CREDENTIALS_FILE_VARIABLE names. */
int credentials_load(struct credentials *credentials, struct error *error);

/* Write the file, in ~/.cache/memprofile, and remove those of this host's dead runs. Returns its
 * path, to be removed and freed; or NULL, with errno ETIMEDOUT if the folder does not answer. No
 * function here waits long for it. */
char *credentials_save(const struct credentials *credentials, struct error *error);
void credentials_remove(const char *path);

/* The file of this user's only run in progress, to be freed; or NULL. */
char *credentials_find_file(struct error *error);

#endif
