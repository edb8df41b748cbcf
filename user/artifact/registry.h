// SPDX-License-Identifier: Apache-2.0
/* The OCI distribution API. It is spoken by a child that has given up root. */
#pragma once

#include "artifact/package.h"

struct access {
    const char
        *home; /* whose .docker/config.json has the credentials, unless $DOCKER_CONFIG is set */
    const char *ca_file; /* or NULL */
    bool plain_http;
};

/* Fails with -EAGAIN if the registry cannot be reached. */
int pull_package(const struct reference *reference, const struct access *access,
                 const demands *demanded, json_t **ret, struct error *error);
int push_package(const struct reference *reference, const struct access *access,
                 const json_t *package, struct error *error);
/* As collect_package() for any artifact, and deliver_evidence(). */
int pull_evidence(const struct reference *reference, const struct access *access,
                  const demands *demanded, json_t **ret, struct error *error);
int push_evidence(const struct reference *reference, const struct access *access,
                  const json_t *package, struct error *error);
