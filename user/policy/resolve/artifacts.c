// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/steps.h"

#include "base/links.h"
#include "base/text.h"

static const char *whole_path(struct context *context, const struct environment *environment,
                              const char *text, struct position at)
{
    const char *path = expand_word(context, environment, text, at);

    if (path[0] != '/')
        report(context, at, "\"%s\" must start with /, ~/, ./ or a variable", text);
    return path;
}

static void resolve_signers(struct context *context, const struct environment *environment,
                            signatories *all)
{
    vec_foreach(signer, all)
        if (!after_prefix(signer->file, "-----"))
            signer->file = whole_path(context, environment, signer->file, signer->at);
}

/* Seals are only ever those of a verification that follows this. */
void resolve_artifacts(struct context *context, struct policy *policy,
                       const struct environment *environment)
{
    policy->seals.count = 0;
    vec_foreach(artifact, &policy->artifacts) {
        const char *path = whole_path(context, environment, artifact->path, artifact->at);

        artifact->path =
            path[0] == '/' ? resolve_path(&context->arena, environment->root, path, NULL) : path;
        if (artifact->bundle)
            artifact->bundle = whole_path(context, environment, artifact->bundle, artifact->at);
        resolve_signers(context, environment, &artifact->keys);
        resolve_signers(context, environment, &artifact->scan.keys);
    }
}
