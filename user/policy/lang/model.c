// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/model.h"

#include "base/sha256.h"
#include "base/text.h"

#include <strings.h>

const char *const op_names[] = {"read",   "write",   "delete", "exec", "connect", "listen",
                                "system", "resolve", "tool",   "http", "model",   NULL};
const char *const verdict_names[] = {"allow", "ask", "deny", NULL};
const char *const file_test_names[] = {"not-public", "has-secrets", "foreign", "own", NULL};
const char *const privacy_names[] = {"all", "changes", "copy", NULL};
const char *const resource_names[] = {"memory", "cpus", "pids", NULL};

struct policy *policy_new(struct context *context, const char *source)
{
    struct policy *policy = arena_new(&context->arena, struct policy, 1);

    policy->name = "unnamed";
    policy->source = source;
    policy->approval_ns = DEFAULT_APPROVAL_NS;
    for (int op = 0; op < OP_COUNT; op++)
        policy->defaults[op] = -1;
    return policy;
}

enum verdict policy_default(const struct policy *policy, enum op op)
{
    if (policy->defaults[op] >= 0)
        return policy->defaults[op];
    return op == OP_DELETE ? policy_default(policy, OP_WRITE) : VERDICT_DENY;
}

const struct server *server_named(const struct policy *policy, const char *name)
{
    return vec_named(&policy->servers, name);
}

u8 file_key(const struct condition *condition)
{
    static const u8 keys[] = {
        [FILE_NOT_PUBLIC] = KEY_NOT_PUBLIC, [FILE_FOREIGN] = KEY_FOREIGN, [FILE_OWN] = KEY_OWN};

    return keys[condition->file];
}

bool has_condition(const struct condition *condition)
{
    return condition->programs.count || condition->users.count || condition->marks.count ||
           file_key(condition);
}

bool rule_is_for_agent(const struct policy *policy, const struct rule *rule)
{
    vec_foreach(agent, &rule->when.agents)
        if (!policy->agent ? rule->action == VERDICT_ALLOW
                           : strcasecmp(agent->text, policy->agent) == 0)
            return true;
    return !rule->when.agents.count;
}

bool is_built_in(struct position at)
{
    return at.file && strncasecmp(at.file, "builtin:", 8) == 0;
}

bool rule_is_built_in(const struct rule *rule)
{
    return is_built_in(rule->at);
}

bool has_built_in_rule(const struct policy *policy, const char *name)
{
    vec_foreach(rule, &policy->rules)
        if (rule_is_built_in(rule) && streq(rule->name, name))
            return true;
    return false;
}

const char *whole_rules_name(struct arena *arena, const struct rule *rule)
{
    const char *dot = rule_is_built_in(rule) ? strchr(rule->name, '.') : NULL;

    return dot ? arena_copy(arena, rule->name, dot - rule->name) : rule->name;
}

bool rule_grants_by_choice(const struct rule *rule)
{
    return rule->action == VERDICT_ALLOW && !rule_is_built_in(rule) && !rule->privacy;
}

bool rule_is_liftable(const struct rule *rule)
{
    return !rule->secret && !rule->review && !rule->together && !rule->allowance &&
           !after_prefix(rule->name, "agbpf-files");
}

bool rule_is_conditional(const struct rule *rule)
{
    return has_condition(&rule->when) || has_condition(&rule->unless) || rule->allowance;
}

bool contains_all(const patterns *outer, const patterns *inner)
{
    vec_foreach(wanted, inner) {
        bool found = false;

        vec_foreach(pattern, outer)
            found |= streq(pattern->text, wanted->text);
        if (!found)
            return false;
    }
    return true;
}

bool sets_mark(const struct policy *policy, const char *mark)
{
    vec_foreach(rule, &policy->rules)
        if (rule->mark && streq(rule->mark, mark))
            return true;
    vec_foreach(guardrail, &policy->guardrails)
        if (guardrail->mark && streq(guardrail->mark, mark))
            return true;
    return false;
}

u64 name_id(const char *name)
{
    char hex[SHA256_HEX + 1] = "";

    if (sha256_hex(name, strlen(name), hex) < 0)
        abort();
    hex[2 * sizeof(u64)] = '\0';
    return strtoull(hex, NULL, 16) ?: 1;
}

bool rule_is_for_gates(const struct rule *rule)
{
    return rule->tools.count || rule->requests.count || rule->models.count;
}

bool rule_has_kind(const struct rule *rule, enum kind kind)
{
    for (int op = 0; op < RULE_OPS; op++)
        if (kind_of(op) == kind && rule->covers[op].count)
            return true;
    return false;
}

const char *program_path(const struct policy *policy, const char *name)
{
    const struct program *program = vec_named(&policy->programs, name);

    return program ? program->path : NULL;
}

const char *const agent_names[] = {"claude", "codex", "gemini", OTHER_AGENT, NULL};
