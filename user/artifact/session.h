// SPDX-License-Identifier: Apache-2.0
/* Requests to one repository: authentication, redirects and retries. */
#pragma once

#include "artifact/credentials.h"
#include "http/http.h"

#define REPLY_BYTES 65536
#define BLOB_TYPE "application/octet-stream"

struct registry {
    struct shelf shelf;
    struct arena arena;
    const struct reference *reference;
    struct credentials credentials;
    const char *origin;        /* scheme and host */
    const char *authorization; /* the header, once the registry has asked for one */
    const char *answered;      /* the URL that the last response came from */
    bool pushes;
    bool is_hub; /* of models, which takes its token unasked and has whole URLs */
};

struct registry registry_at(const struct reference *reference, bool pushes);
/* Reads the credentials and the authorities. */
int registry_prepare(struct registry *registry, const struct access *access, struct error *error);
/* PATH follows /v2/NAME/, or is a whole URL. BODY may be NULL. A status of 404 is -ENOENT, and any
 * other but 2xx a failure too. */
int registry_ask(struct registry *registry, const char *method, const char *path, const char *type,
                 const char *body, size_t limit, struct response *ret, struct error *error);
/* The same for any REQUEST, whose URL is a PATH, and which may have one header. One that takes its
 * answer as it comes is not sent again if that breaks off. */
int registry_send(struct registry *registry, const struct request_to *request, const char *type,
                  struct response *ret, struct error *error);
/* These two give the URL at which an upload goes on. */
int registry_begin_upload(struct registry *registry, const char **ret, struct error *error);
int registry_upload_place(struct registry *registry, struct response *response, const char **ret,
                          struct error *error);
/* Ends the upload at URL, or with NULL a new one, with the body of REQUEST. */
int registry_put_blob(struct registry *registry, const char *url, struct request_to request,
                      const char *digest, struct error *error);
int registry_put_manifest(struct registry *registry, const char *name, const char *type,
                          const char *text, struct response *ret, struct error *error);

typedef int registry_work(struct registry *registry, const void *data, json_t **ret,
                          struct error *error);
/* Runs WORK in a child that has given up root. It may leave RET alone, and RET may be NULL. */
int registry_talk(struct registry *registry, registry_work *work, const void *data, json_t **ret,
                  struct error *error);
/* The whole URL for a Location or a Link in the last response. NULL, with ERROR filled in, if it
 * must not be followed. */
const char *registry_follow(struct registry *registry, const char *target, struct error *error);
