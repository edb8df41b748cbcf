// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/render.h"

#include "base/text.h"
#include "policy/lang/artifacts.h"
#include "policy/lang/credentials.h"
#include "policy/lang/guardrails.h"
#include "policy/lang/providers.h"
#include "policy/lang/resources.h"

#include <ctype.h>
#include <strings.h>

static void set_unless_empty(json_t *object, const char *key, json_t *value)
{
    if (json_array_size(value) || json_object_size(value))
        set_member(object, key, value);
    else
        json_decref(value);
}

static void set_flag(json_t *object, const char *key, bool is_set)
{
    if (is_set)
        set_member(object, key, json_true());
}

static void set_unless_null(json_t *object, const char *key, const char *text)
{
    if (text)
        set_member(object, key, json_string(text));
}

static void set_patterns(json_t *object, const char *key, const patterns *lists, size_t count)
{
    json_auto_t *seen = json_object();
    json_t *array = json_array();

    for (size_t i = 0; i < count; i++) {
        vec_foreach(pattern, &lists[i]) {
            if (!json_object_get(seen, pattern->text))
                append_item(array, json_string(pattern->text));
            set_member(seen, pattern->text, json_true());
        }
    }
    set_unless_empty(object, key, array);
}

static void set_condition(json_t *object, const char *key, const struct condition *condition)
{
    json_t *value = json_object();

    set_patterns(value, "program", &condition->programs, 1);
    set_patterns(value, "user", &condition->users, 1);
    set_patterns(value, "marked", &condition->marks, 1);
    set_patterns(value, "agent", &condition->agents, 1);
    if (condition->file)
        set_member(value, "file", json_string(file_test_names[condition->file - 1]));
    set_unless_empty(object, key, value);
}

static json_t *duration_to_json(const char *prefix, u64 ns)
{
    return ns % NSEC_PER_SEC ? json_sprintf("%s%llums", prefix, ns / 1000000)
                             : json_sprintf("%s%llus", prefix, ns / NSEC_PER_SEC);
}

static json_t *limits_to_json(const struct policy *policy)
{
    json_t *limits = json_object();

    for (int i = 0; i < RESOURCE_COUNT; i++) {
        auto_buf struct buf text = {};

        put_limit(&text, i, policy->limits[i]);
        if (policy->limits[i])
            set_member(limits, resource_names[i], json_string(buf_text(&text)));
    }
    return limits;
}

static json_t *rule_to_json(const struct rule *rule)
{
    json_t *object =
        json_pack("{ss ss}", "name", rule->name, "action", verdict_names[rule->action]);

    for (int op = 0; op < RULE_OPS; op++)
        set_patterns(object, op_names[op], &rule->covers[op], 1);
    set_patterns(object, "tool", &rule->tools, 1);
    set_patterns(object, "http", &rule->requests, 1);
    set_patterns(object, "model", &rule->models, 1);
    set_patterns(object, "except",
                 (patterns[]){rule->except[KIND_FILE], rule->except[KIND_EXEC],
                              rule->except[KIND_NET], rule->except_tools, rule->except_requests,
                              rule->except_models},
                 KIND_COUNT + 3);
    set_unless_null(object, "where", rule->where);
    set_condition(object, "when", &rule->when);
    set_condition(object, "unless", &rule->unless);
    if (rule->allowance) {
        char count[24];

        (void)snprintf(count, sizeof(count), "%u%s/", rule->allowance,
                       rule->counts_tokens ? " tokens" : "");
        set_member(object, "after", duration_to_json(count, rule->window_ns));
    }
    set_unless_null(object, "mark", rule->mark);
    set_flag(object, "review", rule->review);
    set_flag(object, "together", rule->together);
    set_flag(object, "offer", rule->offers);
    set_flag(object, "secret", rule->secret);
    set_unless_null(object, "private", rule->privacy ? privacy_names[rule->privacy - 1] : NULL);
    set_flag(object, "quiet", rule->quiet);
    set_unless_null(object, "message", rule->message);
    return object;
}

static json_t *named_texts_to_json(const named_texts *list)
{
    json_t *map = json_object();

    vec_foreach(entry, list)
        set_member(map, entry->name, json_string(entry->text));
    return map;
}

static json_t *server_to_json(const struct server *server)
{
    if (server->url)
        return json_pack("{ss so*}", "url", server->url, "tools",
                         server->pins.count ? named_texts_to_json(&server->pins) : NULL);

    json_t *object =
        json_pack("{so ss}", "command", texts_to_json(&server->command), "cwd", server->folder);
    set_unless_empty(object, "env", named_texts_to_json(&server->secrets));
    set_unless_empty(object, "tools", named_texts_to_json(&server->pins));
    set_member(object, "policy", policy_to_json(server->policy));
    return object;
}

/* Only what is given, so that a policy without tools keeps its text and its digest. */
static void set_tool_settings(json_t *spec, const struct policy *policy)
{
    json_t *servers = json_object(), *redactions = json_array();

    if (policy_default(policy, OP_TOOL) != VERDICT_DENY)
        set_member(json_object_get(spec, "defaults"), "tool",
                   json_string(verdict_names[policy_default(policy, OP_TOOL)]));
    if (policy->via)
        set_member(json_object_get(spec, "approval"), "via",
                   json_string(policy->via == VIA_APPROVALS ? "approvals" : "elicitation"));
    vec_foreach(server, &policy->servers)
        set_member(servers, server->name, server_to_json(server));
    vec_foreach(kind, &policy->redactions)
        append_item(redactions, kind->pattern ? json_pack("{ss ss}", "name", kind->name, "pattern",
                                                          kind->pattern)
                                              : json_string(kind->name));
    set_unless_empty(spec, "servers", servers);
    set_unless_empty(spec, "redact", redactions);
}

static json_t *credential_to_json(const struct credential *credential)
{
    json_t *object =
        json_pack("{ss s{so} ss* so so* so*}", "name", credential->name, "from",
                  credential_sources[credential->source],
                  credential->source == FROM_COMMAND ? texts_to_json(&credential->from)
                                                     : json_lossless(credential->from.items[0]),
                  "env", credential->variable, "header", texts_to_json(&credential->headers),
                  "implied", credential->is_implied ? json_true() : NULL, "others",
                  credential->admits_others ? json_true() : NULL);

    set_patterns(object, "hosts", &credential->hosts, 1);
    return object;
}

/* Likewise. */
static void set_gateway_settings(json_t *spec, const struct policy *policy)
{
    json_t *credentials = json_array(), *gateway = json_object();

    for (enum op op = OP_HTTP; op <= OP_MODEL; op++)
        if (policy->defaults[op] >= 0)
            set_member(json_object_get(spec, "defaults"), op_names[op],
                       json_string(verdict_names[policy->defaults[op]]));
    vec_foreach(credential, &policy->credentials)
        append_item(credentials, credential_to_json(credential));
    set_patterns(gateway, "unread", &policy->gateway.unread, 1);
    set_patterns(gateway, "proxies", &policy->gateway.proxies, 1);
    set_patterns(gateway, "trust", &policy->gateway.trusted, 1);
    if (policy->gateway.idle_ns)
        set_member(gateway, "idle", duration_to_json("", policy->gateway.idle_ns));
    set_unless_empty(spec, "credentials", credentials);
    set_unless_empty(spec, "gateway", gateway);
}

static void set_model_settings(json_t *spec, const struct policy *policy)
{
    json_t *providers = json_array(), *guardrails = json_array();

    vec_foreach(provider, &policy->providers)
        append_item(providers, json_pack("{ss ss ss}", "name", provider->name, "api",
                                         api_names[provider->api], "url", provider->url));
    vec_foreach(guardrail, &policy->guardrails)
        append_item(guardrails, guardrail_to_json(guardrail));
    set_unless_empty(spec, "providers", providers);
    set_unless_empty(spec, "guardrails", guardrails);
}

static void set_run_settings(json_t *spec, const struct policy *policy)
{
    json_t *environment = json_object();

    set_patterns(environment, "withhold", &policy->withheld, 1);
    set_patterns(environment, "pass", &policy->passed, 1);
    set_unless_empty(spec, "environment", environment);
    set_patterns(spec, "summary", &policy->summarised, 1);
}

static void set_paths(json_t *object, const char *key, const strings *paths)
{
    json_t *array = json_array();

    vec_foreach(path, paths)
        if (!json_lists(array, *path))
            append_item(array, json_string(*path));
    set_unless_empty(object, key, array);
}

static json_t *status_to_json(const struct policy *policy)
{
    json_t *status = json_object(), *programs = json_array(), *committed = json_array();

    vec_foreach(program, &policy->programs)
        append_item(programs, json_pack("{ss ss}", "name", program->name, "path", program->path));
    set_unless_empty(status, "programs", programs);
    if (policy->seals.count)
        set_member(status, "seals", seals_to_json(policy));
    set_unless_null(status, "agent", policy->agent);
    set_paths(status, "fixed", &policy->fixed);
    set_paths(status, "hidden", &policy->hidden);
    set_paths(status, "caseless", &policy->caseless);
    vec_foreach(version, &policy->committed)
        append_item(committed, json_sprintf("%llu:%llu", version->inode, version->changed_ns));
    set_unless_empty(status, "committed", committed);
    return status;
}

json_t *policy_to_json(const struct policy *policy)
{
    json_t *defaults = json_object(), *rules = json_array();

    for (int op = 0; op < RULE_OPS; op++)
        set_member(defaults, op_names[op], json_string(verdict_names[policy_default(policy, op)]));
    vec_foreach(rule, &policy->rules)
        append_item(rules, rule_to_json(rule));

    json_t *document =
        json_pack("{ss ss s{ss} s{ss so s{so} so}}", "apiVersion", API_VERSION, "kind",
                  "ToolPolicy", "metadata", "name", policy->name, "spec", "mode",
                  policy->audit ? "audit" : "enforce", "defaults", defaults, "approval", "timeout",
                  duration_to_json("", policy->approval_ns), "rules", rules);
    if (!document)
        out_of_memory();
    json_t *spec = json_object_get(document, "spec"), *logging = json_object();

    set_flag(logging, "reads", policy->logs_reads);
    set_flag(logging, "prompts", policy->logs_prompts);
    set_flag(logging, "lossless", policy->lossless);
    set_flag(spec, "nesting", policy->nesting);
    set_unless_empty(spec, "limits", limits_to_json(policy));
    set_unless_empty(spec, "logging", logging);
    set_tool_settings(spec, policy);
    set_gateway_settings(spec, policy);
    set_model_settings(spec, policy);
    set_unless_empty(spec, "artifacts", artifacts_to_json(policy));
    set_run_settings(spec, policy);
    if (policy->revision)
        set_member(json_object_get(document, "metadata"), "revision",
                   json_sprintf("%llu", policy->revision));
    set_unless_empty(document, "status", status_to_json(policy));
    return document;
}

const char *policy_to_text(struct arena *arena, const struct policy *policy)
{
    json_auto_t *document = policy_to_json(policy);
    auto_buf struct buf text = {};

    put_json_text(&text, document);
    return arena_text(arena, &text);
}

/* A double-quoted YAML string is a JSON one, except beyond U+FFFF. */
void put_yaml_string(struct buf *out, const char *text)
{
    const size_t size = strlen(text);
    u32 point = 0;

    buf_putc(out, '"');
    for (size_t i = 0; i < size;) {
        i += utf8_decode(text + i, size - i, &point) ?: 1;
        if (point < 0x20 || point >= 0x7f)
            buf_printf(out, point > 0xffff ? "\\U%08x" : "\\u%04x", point);
        else
            buf_printf(out, "%s%c", point == '"' || point == '\\' ? "\\" : "", (int)point);
    }
    buf_putc(out, '"');
}

static void put_yaml_scalar(struct buf *out, const json_t *value)
{
    const char *text = json_is_string(value)  ? json_string_value(value)
                       : json_is_false(value) ? "false"
                                              : "true";

    if (text[0] >= 'A' && !text[strspn(text, "abcdefghijklmnopqrstuvwxyzPT0123456789./-")] &&
        !streq(text, "null"))
        buf_puts(out, text);
    else
        put_yaml_string(out, text);
}

/* The first line's indentation has been put already. */
static void put_yaml(struct buf *out, json_t *value, int indent)
{
    size_t count = 0;

    if (!json_is_array(value) && !json_is_object(value)) {
        put_yaml_scalar(out, value);
        buf_putc(out, '\n');
    }
    json_foreach_member(key, member, value) {
        buf_printf(out, "%*s", count++ ? indent : 0, "");
        if (isalpha((u8)*key) && !key[strspn(key, AGENT_NAME_CHARACTERS)] &&
            strcasecmp(key, "null") != 0)
            buf_puts(out, key);
        else
            put_yaml_string(out, key);
        buf_putc(out, ':');
        if (json_array_size(member) || json_object_size(member))
            buf_printf(out, "\n%*s", indent + 2, "");
        else
            buf_puts(out, json_is_array(member) ? " []\n" : " ");
        put_yaml(out, member, indent + 2);
    }
    json_foreach_index(index, member, value) {
        buf_printf(out, "%*s- ", index ? indent : 0, "");
        put_yaml(out, member, indent + 2);
    }
}

void put_yaml_document(struct buf *out, json_t *document)
{
    put_yaml(out, document, 0);
}

void put_policy_yaml(struct buf *out, const struct policy *policy)
{
    json_auto_t *document = policy_to_json(policy);

    put_yaml_document(out, document);
}
