// SPDX-License-Identifier: Apache-2.0
#include "daemon/agents/policies.h"

#include "base/text.h"
#include "base/time.h"
#include "daemon/core/core.h"
#include "kernel/canary.h"
#include "policy/check/compile_job.h"
#include "policy/compile/compile.h"

/* A table that nobody uses is kept, so that the next `run` with it compiles nothing. */
#define KEEP_IDLE_NS (6 * RETIREMENT_NS)

static struct loaded_policy *policies[MAX_TABLES]; /* by the kernel's index */

struct loaded_policy *policy_find(const char *text, bool no_ask)
{
    for (u32 i = 0; i < MAX_TABLES; i++) {
        struct loaded_policy *policy = policies[i];

        if (policy && policy->text && policy->no_ask == no_ask && streq(policy->text, text))
            return policy;
    }
    return NULL;
}

struct loaded_policy *policy_of_generation(u32 generation)
{
    struct loaded_policy *policy = policies[generation % MAX_TABLES];

    return policy && policy->generation == generation ? policy : NULL;
}

static void free_policy(struct loaded_policy **policy)
{
    if (!*policy)
        return;
    free((*policy)->text);
    json_decref((*policy)->facts);
    for (int kind = 0; kind <= KIND_TOOL; kind++)
        buf_done(&(*policy)->rules[kind]);
    free(TAKE_PTR(*policy));
}

struct loaded_policy *policy_adopt_unknown(u32 generation)
{
    struct loaded_policy **slot = &policies[generation % MAX_TABLES];

    if (!*slot && (*slot = calloc(1, sizeof(**slot))))
        **slot = (struct loaded_policy){.name = "", .generation = generation};
    return *slot;
}

void policies_adopt_idle(void)
{
    for (u32 i = 0; i < MAX_TABLES; i++)
        if (i != CANARY_INDEX && kernel_has_table(&core.kernel, i))
            (void)policy_adopt_unknown(i);
}

void policy_release(struct loaded_policy *policy)
{
    if (policy && --policy->users == 0)
        policy->idle_since_ns = boot_ns();
}

void policies_retire(u64 now_ns)
{
    for (u32 i = 0; i < MAX_TABLES; i++) {
        const struct loaded_policy *policy = policies[i];

        if (policy && !policy->users && now_ns > policy->idle_since_ns + KEEP_IDLE_NS) {
            kernel_remove_table(&core.kernel, i);
            free_policy(&policies[i]);
            return; /* each removal waits for the kernel's readers */
        }
    }
}

const struct rule_facts *policy_rule(const struct loaded_policy *policy, u32 rule)
{
    const struct buf *kind =
        policy && RULE_KIND(rule) <= KIND_TOOL ? &policy->rules[RULE_KIND(rule)] : NULL;

    if (!kind || RULE_NUMBER(rule) >= kind->size / sizeof(struct rule_facts))
        return NULL;

    const struct rule_facts *facts =
        (const struct rule_facts *)(void *)kind->data + RULE_NUMBER(rule);
    return facts->name ? facts : NULL;
}

json_t *policy_mark_name(const struct loaded_policy *policy, u64 id)
{
    for (u32 kind = 0; policy && kind <= KIND_TOOL; kind++)
        buf_foreach(struct rule_facts, rule, &policy->rules[kind])
            if (rule->mark && name_id(rule->mark) == id)
                return json_string(rule->mark);
    return json_sprintf("%016llx", id);
}

int policy_order(const char *text, struct child **owner, child_done *done, void *data,
                 struct error *error)
{
    if (strlen(text) > MAX_POLICY_BYTES)
        return fail(error, -EINVAL, "the resolved policy is over the limit of %u MiB of text",
                    MAX_POLICY_BYTES >> 20);

    const int r = child_start(&(struct child_plan){&compile_job, .input = text, .owner = owner,
                                                   .done = done, .data = data});
    return r < 0 ? fail(error, r, "cannot start the policy compiler: %m") : 0;
}

static int read_output(const struct child_result *result, struct buf *output, struct error *error)
{
    if (result->status != 0 || child_read(result->output, 2ULL * MAX_TABLE_BYTES, output) < 0)
        return fail(
            error, -EIO,
            "the policy compiler failed, or passed its limits of memory and time (status %#x)",
            result->status);
    return 0;
}

int take_resolution(const struct child_result *result, json_t **ret, struct error *error)
{
    auto_buf struct buf output = {};
    const int r = read_output(result, &output, error);

    if (r == 0 && !(*ret = child_json(output.data, output.size)))
        return fail(error, -EIO, "the resolver's output is damaged, or over the limit of %d values",
                    MAX_CHILD_VALUES);
    return r;
}

static void unpack_facts(struct loaded_policy *policy)
{
    const json_t *facts = policy->facts;

    policy->name = json_text(facts, "name");
    policy->servers = json_object_get(facts, "servers");
    for (size_t i = 0; i < CONTROLLERS; i++)
        policy->limits[i] = json_integer_value(json_array_get(json_object_get(facts, "limits"), i));
    for (int kind = 0; kind <= KIND_TOOL; kind++) {
        json_foreach_item(rule, json_array_get(json_object_get(facts, "rules"), kind)) {
            const struct rule_facts one = {
                json_optional(rule, "name"), json_optional(rule, "message"),
                json_optional(rule, "mark"), json_flag(rule, "quiet"),
                json_flag(rule, "liftable"), json_flag(rule, "offer")};

            buf_put(&policy->rules[kind], &one, sizeof(one));
        }
    }
}

/* Leaves only the pages in OUTPUT. */
static int read_result(const struct child_result *result, struct loaded_policy *policy,
                       struct buf *output, struct error *error)
{
    const int r = read_output(result, output, error);

    if (r < 0)
        return r;

    const size_t line_size = strcspn(buf_text(output), "\n");
    policy->facts = child_json(output->data, line_size);
    if (json_object_get(policy->facts, "error"))
        return fail(error, -EINVAL, "%s", json_text(policy->facts, "error"));
    if (!policy->facts || output->size < line_size + 1 + sizeof(struct table_page))
        return fail(error, -EIO,
                    "the policy compiler's output is damaged, or over the limit of %d values",
                    MAX_CHILD_VALUES);
    unpack_facts(policy);
    buf_drop(output, line_size + 1);
    memcpy(&policy->header, output->data, sizeof(policy->header));
    return 0;
}

static int load_pages(struct loaded_policy *policy, const struct buf *pages, struct error *error)
{
    if ((policy->header.flags & TABLE_DIGESTS) && !canary_can_digest())
        return fail(error, -EOPNOTSUPP,
                    "the policy names a sha256: program, but this kernel cannot take SHA-256 "
                    "digests; it needs CONFIG_IMA=y and ima_hash=sha256");

    const int r =
        kernel_add_table(&core.kernel, (const struct table_page *)(const void *)pages->data,
                         pages->size / sizeof(struct table_page), policy->no_ask ? TABLE_NO_ASK : 0,
                         &policy->generation);
    if (r == -ENOSPC)
        return fail(error, r, "over the limit of %d policies in the kernel", MAX_TABLES - 1);
    return r < 0 ? fail(error, r, "cannot put the policy's tables into the kernel: %m") : 0;
}

int policy_take(const struct child_result *result, bool no_ask, u32 generation,
                struct loaded_policy **ret, struct error *error)
{
    CLEANUP(free_policy) struct loaded_policy *policy = calloc(1, sizeof(*policy));
    auto_buf struct buf text = {}, pages = {};

    if (!policy || child_read(result->input, MAX_POLICY_BYTES, &text) < 0 ||
        !(policy->text = strdup(buf_text(&text))) ||
        sha256_hex(text.data, text.size, policy->digest) < 0)
        return fail(error, -ENOMEM, "cannot load the policy: %m");
    /* Another may have asked for the same meanwhile. */
    if ((*ret = policy_find(policy->text, no_ask)))
        return 0;
    policy->no_ask = no_ask;
    policy->generation = generation;
    policy->idle_since_ns = boot_ns();

    int r = read_result(result, policy, &pages, error);
    if (r == 0 && !generation)
        r = load_pages(policy, &pages, error);
    if (r < 0)
        return r;
    free_policy(&policies[policy->generation % MAX_TABLES]);
    *ret = policies[policy->generation % MAX_TABLES] = policy;
    (void)TAKE_PTR(policy);
    return 0;
}
