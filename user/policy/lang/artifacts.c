// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/artifacts.h"

#include "base/text.h"

#define MAX_ARTIFACTS 64

const char *const severity_words[] = {"info", "low", "medium", "high", "critical", NULL};

static struct signatory read_signer(struct context *context, const struct node *node)
{
    static const char *const keys[] = {"identity", "issuer", "trustedRoot", NULL};
    const struct node *values[3];

    if (node->type != NODE_MAP)
        return (struct signatory){node->at, .file = read_text(context, node, "a key") ?: ""};
    read_fields(context, node, "a signer", keys, values);
    if (!values[0] || !values[1] || !values[2])
        report(context, node->at,
               "a signer with no key needs \"identity\", \"issuer\" and \"trustedRoot\"");
    return (struct signatory){node->at, read_text(context, values[2], keys[2]) ?: "",
                              read_text(context, values[0], keys[0]) ?: "",
                              read_text(context, values[1], keys[1]) ?: ""};
}

signatories read_signers(struct context *context, const struct node *node)
{
    signatories all = {};

    foreach_node(item, node)
        vec_push(&context->arena, &all, read_signer(context, *item));
    return all;
}

struct scan_demand read_scan_demand(struct context *context, const struct node *node,
                                    const char *keys_name)
{
    const struct node *values[2] = {node, NULL};

    if (node && node->type == NODE_MAP)
        read_fields(context, node, "scan", TEXTS("refuse", keys_name), values);
    if (node && !values[0])
        report(context, node->at, "\"scan\" needs \"refuse\", the least severity to refuse");
    return (struct scan_demand){
        read_choice(context, values[0], "the severity to refuse", severity_words, -1) + 1,
        read_signers(context, values[1])};
}

void parse_artifacts(struct context *context, struct policy *policy, const struct node *node)
{
    static const char *const keys[] = {"path", "key", "bundle", "digest", "scan", NULL};

    foreach_node(item, node) {
        const struct node *values[5];

        if (!read_fields(context, *item, "an artifact", keys, values))
            continue;

        struct artifact artifact = {(*item)->at,
                                    read_text(context, values[0], "path"),
                                    read_text(context, values[2], "bundle"),
                                    read_signers(context, values[1]),
                                    read_scan_demand(context, values[4], "key"),
                                    read_text(context, values[3], "digest")};
        if (!artifact.path || !artifact.keys.count)
            report(context, artifact.at, "an artifact needs a \"path\" and a \"key\"");
        else if (policy->artifacts.count == MAX_ARTIFACTS)
            report_limit(context, artifact.at, "over the limit of %d artifacts", MAX_ARTIFACTS);
        else
            vec_push(&context->arena, &policy->artifacts, artifact);
    }
}

void parse_seals(struct context *context, struct policy *policy, const struct node *node)
{
    const char *hex = read_text(context, node, "seals") ?: "";
    const size_t count = strlen(hex) / (2 * sizeof(struct seal));
    struct seal *seals = arena_new(&context->arena, struct seal, count);

    if (count > MAX_SEALS + 1 || parse_hex(hex, (u8 *)seals, count * sizeof(*seals)) < 0)
        report(context, node->at, "the seals are damaged");
    policy->seals.items = seals;
    policy->seals.count = policy->seals.capacity = count;
}

static json_t *signers_to_json(const signatories *all)
{
    json_t *list = all->count ? json_array() : NULL;

    vec_foreach(signer, all)
        append_item(list, signer->identity ? json_pack("{ss ss so}", "identity", signer->identity,
                                                       "issuer", signer->issuer, "trustedRoot",
                                                       json_lossless(signer->file))
                                           : json_lossless(signer->file));
    return list;
}

static json_t *artifact_to_json(const struct artifact *artifact)
{
    const struct scan_demand *scan = &artifact->scan;

    return json_pack("{so so ss* so* ss*}", "path", json_lossless(artifact->path), "key",
                     signers_to_json(&artifact->keys), "bundle", artifact->bundle, "scan",
                     scan->refuses
                         ? json_pack("{ss so*}", "refuse", severity_words[scan->refuses - 1], "key",
                                     signers_to_json(&scan->keys))
                         : NULL,
                     "digest", artifact->digest);
}

json_t *artifacts_to_json(const struct policy *policy)
{
    json_t *list = json_array();

    vec_foreach(artifact, &policy->artifacts)
        append_item(list, artifact_to_json(artifact));
    return list;
}

json_t *seals_to_json(const struct policy *policy)
{
    auto_buf struct buf hex = {};

    buf_put_hex(&hex, (const u8 *)policy->seals.items, policy->seals.count * sizeof(struct seal));
    return hex.failed ? NULL : json_string(buf_text(&hex));
}

bool keeps_artifacts(const struct policy *before, const struct policy *after)
{
    json_auto_t *old = artifacts_to_json(before), *kept = artifacts_to_json(after);

    json_foreach_item(artifact, old)
        if (!json_has_item(kept, artifact))
            return false;
    return true;
}
