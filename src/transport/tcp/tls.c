#include "transport/tcp/tls.h"

#include <openssl/ssl.h>
#include <string.h>

/* The one that OpenSSL pairs with a key from these callbacks. */
#define CIPHER_SUITE "TLS_AES_128_GCM_SHA256"
#define KEY_NAME "memprofile"

static SSL_CTX *shared;

static unsigned give_key(SSL *tls, const char *name, unsigned char *key, unsigned key_room)
{
    const struct credentials *credentials = SSL_get_app_data(tls);

    (void)name;
    if (key_room < SECRET_SIZE)
        return 0;
    memcpy(key, credentials->secret, SECRET_SIZE);
    return SECRET_SIZE;
}

static unsigned offer_key(SSL *tls, const char *hint, char *name, unsigned name_room,
                          unsigned char *key, unsigned key_room)
{
    (void)hint;
    snprintf(name, name_room, "%s", KEY_NAME);
    return give_key(tls, name, key, key_room);
}

int tls_init(struct error *error)
{
    if (shared)
        return 0;
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_LOAD_SSL_STRINGS |
                         OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS,
                     NULL);
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, CIPHER_SUITE) || !SSL_CTX_set_num_tickets(context, 0)) {
        SSL_CTX_free(context);
        return fail(error, "%s cannot do TLS 1.3 with " CIPHER_SUITE,
                    OpenSSL_version(OPENSSL_VERSION));
    }
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_psk_client_callback(context, offer_key);
    SSL_CTX_set_psk_server_callback(context, give_key);
    shared = context;
    return 0;
}

SSL *tls_new(const struct credentials *credentials, bool is_server)
{
    SSL *tls = tls_init(NULL) == 0 ? SSL_new(shared) : NULL;

    if (!tls)
        return NULL;
    SSL_set_app_data(tls, (void *)credentials);
    /* A server could offer a certificate in place of the key. No issuer is trusted, so that fails.
     * Ours has none, and so cannot shake hands without the key. */
    if (!is_server)
        SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
    return tls;
}
