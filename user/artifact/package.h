// SPDX-License-Identifier: Apache-2.0
/*
 * A policy with all that vouches for it, as it is stored and as the daemon is given it:
 *
 *   version      1
 *   repository   HOST/NAME, or file:PATH
 *   digest       of its manifest; for a file, of its text
 *   referrers    the digests of the manifests that refer to it
 *   left_out     how many more there were, if any
 *   blobs        by digest, the text of each manifest and layer; for a file, its `bundle` instead
 */
#pragma once

#include "artifact/signing.h"

#define PACKAGE_VERSION 1
#define POLICY_ARTIFACT_TYPE "application/vnd.agbpf.policy.v1"
#define MANIFEST_TYPE "application/vnd.oci.image.manifest.v1+json"
#define INDEX_TYPE "application/vnd.oci.image.index.v1+json"
#define EMPTY_TYPE "application/vnd.oci.empty.v1+json"
#define MAX_MANIFEST_BYTES (4U << 20)
#define MAX_REFERRERS 64 /* that a package keeps */
#define MAX_LISTED_REFERRERS 10000
#define MAX_PACKAGE_BYTES (16U << 20)
#define DIGEST_SIZE (sizeof("sha256:") + (size_t)SHA256_HEX)

struct reference {
    const char *host, *name;
    const char *repository;
    const char *version; /* a tag or a digest */
};

/* TEXT may start with oci://. */
int parse_reference(struct arena *arena, const char *text, struct reference *ret,
                    struct error *error);
bool is_digest(const char *text);
const char *digest_of_text(const char *text, size_t size, char ret[static DIGEST_SIZE]);

/* A registry or a layout. A missing object is -ENOENT. */
struct shelf {
    int (*get)(struct shelf *shelf, bool is_manifest, const char *name, size_t limit,
               struct buf *ret, struct error *error);
    /* RET lists descriptors, among which may be those of manifests that refer to something else. */
    int (*list_referrers)(struct shelf *shelf, const char *digest, json_t **ret,
                          struct error *error);
    /* A manifest has a DESCRIPTOR, and perhaps a TAG and a SUBJECT; a blob has none. */
    int (*put)(struct shelf *shelf, const char *text, json_t *descriptor, const char *tag,
               const char *subject, struct error *error);
};

/* A signed statement that a package must have. A signature is one too. */
struct attestation {
    const char *type, *assertion, *keys;
    const struct expression *parsed; /* or NULL */
    int refuses;                     /* for a scan's report; see scan_by() */
    bool seeks_finding; /* only in collecting: it is met by a report that would refuse */
};

typedef VEC(struct attestation) demands;

/* Of more bundles than a package keeps, it reads only until DEMANDED are met. Unless it IS_POLICY,
 * it may be any artifact, whose layers are left out. */
int collect_package(struct shelf *shelf, const struct reference *reference, bool is_policy,
                    const demands *demanded, json_t **ret, struct error *error);
int deliver_package(struct shelf *shelf, const json_t *package, const char *tag,
                    struct error *error);
/* For any artifact. It leaves its manifest and its layers out. */
int deliver_evidence(struct shelf *shelf, const json_t *package, struct error *error);
/* KEY may be NULL. */
int make_package(const struct reference *reference, const char *text, struct evp_pkey_st *key,
                 json_t **ret, struct error *error);
json_t *package_of_file(const char *path, const char *text, const char *bundle);
json_t *package_of_manifest(const char *repository, const char *manifest);
json_t *new_package(const char *repository);
/* As a referrer of its manifest. */
int attach_bundle(json_t *package, const char *bundle, struct error *error);
/* Returns its descriptor, or NULL if it is not text. */
json_t *add_blob(json_t *package, const char *type, const char *text);

/* These check each digest on the way. They last as long as the package. */
int package_text(const json_t *package, const char **ret, struct error *error);
const char *package_manifest(const json_t *package);
/* NULL if it is absent, or is not what its digest says. */
const char *blob_of(const json_t *package, const char *digest);
json_t *manifest_of(const json_t *package, const char *digest);
const json_t *only_layer(const json_t *manifest);
/* The texts of its bundles. */
json_t *package_bundles(const json_t *package);

struct layout {
    struct shelf shelf;
    const char *folder;
    const struct reference *reference;
};

/* An OCI image layout. */
struct layout layout_at(const char *folder, const struct reference *reference);
