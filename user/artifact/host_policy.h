// SPDX-License-Identifier: Apache-2.0
/* The host's ArtifactPolicy: which policies may be attached. docs/registries.md describes it. */
#pragma once

#include "artifact/package.h"
#include "cel/cel.h"
#include "policy/lang/context.h"
#include "policy/lang/document.h"

struct trusted {
    const char *pattern, *keys;
    demands attestations;
};

struct trust_policy {
    struct context context;
    strings files;   /* that it was read from */
    bool is_partial; /* there may be more, which only root can read */
    bool allows_local, allows_unsigned;
    VEC(struct trusted) repositories;
};

/* With none on the host, everything is allowed. RET needs trust_done() either way. What a user may
 * not read is left out, since the daemon will read it. */
int trust_load(struct trust_policy *ret, struct error *error);
/* For the daemon, which leaves nothing out. */
int trust_load_whole(struct trust_policy *ret, struct error *error);
void trust_done(struct trust_policy *trust);
/* Returns whether the host has one, or what is wrong with it. */
int trust_check(struct error *error);
/* Returns 1 if trusted keys vouch for the package, and 0 if it may be used unsigned. */
int check_package(const struct trust_policy *trust, const json_t *package, struct error *error);
/* What check_package() will look for, and a signature by one of KEYS unless that is NULL. */
demands demands_on(struct trust_policy *trust, const char *repository, const char *keys);
/* For any artifact. Returns 1 if it meets the entries that match it, and 0 if none does. */
int check_repository(const struct trust_policy *trust, const json_t *package, struct error *error);
/* That one of KEYS signed it, whatever the host asks for. */
int check_signature(const json_t *package, const char *keys, struct error *error);
/* That it is not lower than what SEEN, a map, has for the repository. */
int check_revision(const json_t *seen, const char *repository, u64 revision, struct error *error);
/* Of the document itself, and not of what it extends. */
u64 revision_of(const char *text);

/* trust_files.c. Finding the documents in the host's configuration folder that are, or may have
 * been meant as, an ArtifactPolicy. Only what is plainly something else is passed over. What cannot
 * be read is reported in CONTEXT. With UNSEEN, a lack of permission only sets that. */
nodes find_trust_documents(struct context *context, bool *unseen);
