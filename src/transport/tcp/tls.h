/* TLS 1.3 with the run's secret as a pre-shared key. There are no certificates and no tickets, and
 * the site's openssl.cnf is not read. */
#ifndef TRANSPORT_TCP_TLS_H
#define TRANSPORT_TCP_TLS_H

#include "transport/tcp/credentials.h"

struct ssl_st;

/* Set OpenSSL up, once. Calling this is only a way to learn of a failure early. */
int tls_init(struct error *error);

/* One end of a connection, for SSL_free; or NULL. It keeps the pointer. */
struct ssl_st *tls_new(const struct credentials *credentials, bool is_server);

#endif
