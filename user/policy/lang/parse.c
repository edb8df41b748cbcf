// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/parse.h"

#include "base/file.h"
#include "base/links.h"
#include "base/text.h"
#include "base/time.h"
#include "policy/lang/artifacts.h"
#include "policy/lang/builtin.h"
#include "policy/lang/credentials.h"
#include "policy/lang/guardrails.h"
#include "policy/lang/providers.h"
#include "policy/lang/redact.h"
#include "policy/lang/resources.h"
#include "policy/lang/rule.h"
#include "policy/lang/selector.h"
#include "policy/lang/servers.h"

#include <fcntl.h>
#include <strings.h>

struct loader {
    struct context *context;
    struct policy *policy;
    bool may_open;
    bool is_servers;
    strings loaded;
    const char *chain[MAX_POLICY_DEPTH]; /* the sources being loaded, outermost first */
    size_t depth;
};

policy_fetcher *fetch_policy;

static void load_source(struct loader *loader, const char *source, struct position from);
static void parse_root(struct loader *loader, const struct node *root);

/* Where keys start with the operations, `tool`, `http` and `model` follow the kernel's. */
#define LISTED_OPS (RULE_OPS + OP_COUNT - OP_TOOL)

static enum op listed_op(int index)
{
    return index >= RULE_OPS ? OP_TOOL + index - RULE_OPS : index;
}

static void parse_defaults(struct context *context, struct policy *policy, const struct node *node)
{
    static const char *const keys[] = {"read",   "write", "delete", "exec",  "connect",
                                       "listen", "tool",  "http",   "model", NULL};
    const struct node *values[LISTED_OPS];

    read_fields(context, node, "defaults", keys, values);
    for (int i = 0; i < LISTED_OPS; i++) {
        int *verdict = &policy->defaults[listed_op(i)];

        *verdict = read_choice(context, values[i], "a default", verdict_names, *verdict);
    }
}

static void parse_approval(struct context *context, struct policy *policy, const struct node *node)
{
    static const char *const keys[] = {"timeout", "enabled", "via", NULL};
    static const char *const ways[] = {"approvals", "elicitation", NULL};
    const struct node *values[3];

    read_fields(context, node, "approval", keys, values);
    policy->via = 1 + read_choice(context, values[2], "via", ways, (int)policy->via - 1);
    if (values[1])
        policy->never_asks = !read_flag(context, values[1], "enabled");

    const struct node *timeout = values[0];
    const char *text = read_text(context, timeout, "timeout");
    if (text && parse_duration(text, &policy->approval_ns) < 0)
        report(context, timeout->at, "\"%s\" is not a duration such as 30s or 2m", text);
}

static void parse_logging(struct context *context, struct policy *policy, const struct node *node)
{
    static const char *const keys[] = {"reads", "lossless", "prompts", NULL};
    const struct node *values[3];

    read_fields(context, node, "logging", keys, values);
    if (values[0])
        policy->logs_reads = read_flag(context, values[0], "reads");
    if (values[1])
        policy->lossless = read_flag(context, values[1], "lossless");
    if (values[2])
        policy->logs_prompts = read_flag(context, values[2], "prompts");
}

static void parse_environment(struct context *context, struct policy *policy,
                              const struct node *node)
{
    static const char *const keys[] = {"withhold", "pass", NULL};
    const struct node *values[2];

    read_fields(context, node, "environment", keys, values);
    read_patterns(context, values[0], "withhold", &policy->withheld, false);
    read_patterns(context, values[1], "pass", &policy->passed, false);
    vec_foreach(name, &policy->passed)
        if (strchr(name->text, '='))
            report(context, name->at, "\"pass\" takes a variable's name, and no value");
}

static void parse_test(struct context *context, struct policy *policy, const struct node *node)
{
    static const char *const keys[] = {"read",   "write",  "delete", "exec",  "connect",
                                       "listen", "tool",   "http",   "model", "expect",
                                       "rule",   "marked", "spent",  NULL};
    const struct node *values[COUNT_OF(keys) - 1], **rest = values + LISTED_OPS;
    struct policy_test test = {};
    int ops = 0;

    if (!read_fields(context, node, "a test", keys, values))
        return;
    for (int i = 0; i < LISTED_OPS; i++) {
        if (!values[i])
            continue;
        ops++;
        test.op = listed_op(i);
        test.target = (struct pattern){read_text(context, values[i], keys[i]), values[i]->at};
    }
    test.expect = read_choice(context, rest[0], "expect", verdict_names, VERDICT_DENY);
    test.rule = read_text(context, rest[1], "rule");
    test.spent = read_flag(context, rest[3], "spent");

    foreach_node(mark, rest[2])
        vec_push(&context->arena, &test.marks, read_name(context, *mark, "the mark") ?: "");
    if (ops != 1 || !rest[0])
        report(context, node->at, "a test needs one operation and \"expect\"");
    else if (test.target.text)
        vec_push(&context->arena, &policy->tests, test);
}

/* A file is named relative to the one that extends it. */
static const char *locate(struct loader *loader, const char *name, const char *including)
{
    const char *slash = strrchr(including, '/');

    if (name[0] == '/' || strncasecmp(name, "builtin:", 8) == 0 || strstr(name, "://") || !slash)
        return name;
    return arena_printf(&loader->context->arena, "%.*s/%s", (int)(slash - including), including,
                        name);
}

static void parse_extends(struct loader *loader, const struct node *node)
{
    foreach_node(item, node) {
        const char *name = read_text(loader->context, *item, "what is extended");

        if (name && !loader->may_open)
            report(loader->context, (*item)->at, "a resolved policy cannot extend another");
        else if (name && after_prefix((*item)->at.file, "oci://") &&
                 !after_prefix(name, "oci://") && strncasecmp(name, "builtin:", 8) != 0)
            report(loader->context, (*item)->at,
                   "a policy from a registry can name only builtin: and oci:// policies");
        else if (name)
            load_source(loader, locate(loader, name, (*item)->at.file), (*item)->at);
    }
}

/* NODE names it, or is the document itself. */
static struct policy *load_server_policy(void *data, const struct node *node)
{
    const struct loader *outer = data;
    struct context *context = outer->context;
    struct loader loader = {context, policy_new(context, node->at.file), outer->may_open,
                            .is_servers = true};

    if (outer->is_servers)
        report(context, node->at, "a server's policy cannot have servers of its own");
    else if (node->type == NODE_MAP)
        parse_root(&loader, node);
    else
        parse_extends(&loader, node);
    return loader.policy;
}

static void parse_spec(struct loader *loader, const struct node *node)
{
    static const char *const keys[] = {
        "extends",     "defaults", "mode",      "approval",   "rules",    "tests",       "limits",
        "logging",     "servers",  "redact",    "artifacts",  "selector", "environment", "summary",
        "credentials", "gateway",  "providers", "guardrails", "nesting",  NULL};
    static const char *const modes[] = {"enforce", "audit", NULL};
    struct context *context = loader->context;
    struct policy *policy = loader->policy;
    const struct node *values[COUNT_OF(keys) - 1];

    read_fields(context, node, "spec", keys, values);
    parse_extends(loader, values[0]);
    parse_defaults(context, policy, values[1]);
    policy->audit = read_choice(context, values[2], "mode", modes, policy->audit);
    parse_approval(context, policy, values[3]);
    parse_rules(context, policy, values[4]);
    parse_limits(context, policy, values[6]);
    parse_logging(context, policy, values[7]);
    parse_servers(context, policy, values[8], load_server_policy, loader);
    parse_redactions(context, policy, values[9]);
    parse_artifacts(context, policy, values[10]);
    parse_selector(context, policy, values[11]);
    parse_environment(context, policy, values[12]);
    read_patterns(context, values[13], "summary", &policy->summarised, false);
    parse_credentials(context, policy, values[14]);
    parse_gateway_settings(context, policy, values[15]);
    parse_providers(context, policy, values[16]);
    parse_guardrails(context, policy, values[17]);
    if (values[18])
        policy->nesting = read_flag(context, values[18], "nesting");

    /* What holds for a policy need not hold for one that extends it. */
    policy->tests.count = 0;
    foreach_node(test, values[5])
        parse_test(context, policy, *test);
}

static void parse_paths(struct context *context, const struct node *node, strings *list)
{
    foreach_node(item, node) {
        const char *path = read_text(context, *item, "a path");

        if (path && path[0] != '/')
            report(context, (*item)->at, "\"%s\" is not a whole path", path);
        else if (path)
            vec_push(&context->arena, list, path);
    }
}

static void parse_versions(struct context *context, const struct node *node, struct policy *policy)
{
    foreach_node(item, node) {
        const char *text = read_text(context, *item, "a version") ?: "", *colon = strchr(text, ':');
        struct file_version version;

        if (!colon ||
            parse_number(arena_copy(&context->arena, text, colon - text), ~0ULL, &version.inode) <
                0 ||
            parse_number(colon + 1, ~0ULL, &version.changed_ns) < 0)
            report(context, (*item)->at, "\"%s\" is not an inode number and a change time", text);
        else
            vec_push(&context->arena, &policy->committed, version);
    }
}

/* `policy show` writes this, to pin what resolving found. */
static void parse_status(struct context *context, struct policy *policy, const struct node *node)
{
    static const char *const keys[] = {"programs", "seals",    "agent",     "fixed",
                                       "hidden",   "caseless", "committed", NULL};
    static const char *const entry[] = {"name", "path", NULL};
    const struct node *lists[COUNT_OF(keys) - 1];

    read_fields(context, node, "status", keys, lists);
    parse_seals(context, policy, lists[1]);
    policy->agent = read_name(context, lists[2], "the agent");
    parse_paths(context, lists[3], &policy->fixed);
    parse_paths(context, lists[4], &policy->hidden);
    parse_paths(context, lists[5], &policy->caseless);
    parse_versions(context, lists[6], policy);

    foreach_node(item, lists[0]) {
        const struct node *values[2];

        read_fields(context, *item, "a program", entry, values);
        const struct program program = {read_text(context, values[0], "name"),
                                        read_text(context, values[1], "path")};
        if (program.name && program.path && program.path[0] == '/')
            vec_push(&context->arena, &policy->programs, program);
        else
            report(context, (*item)->at, "a program needs a \"name\" and an absolute \"path\"");
    }
}

static void parse_metadata(struct context *context, struct policy *policy, const struct node *node)
{
    static const char *const keys[] = {"name", "revision", NULL};
    const struct node *values[2];

    read_fields(context, node, "metadata", keys, values);
    policy->name = read_name(context, values[0], "the policy name") ?: "unnamed";

    const char *revision = read_text(context, values[1], "revision");
    if (parse_number(revision ?: "0", 1ULL << 53, &policy->revision) < 0)
        report(context, values[1]->at, "the revision \"%s\" is not a whole number", revision);
}

static void expect_word(struct context *context, const struct node *root, const struct node *node,
                        const char *key, const char *word)
{
    const char *const words[] = {word, NULL};

    if (!node)
        report(context, root->at, "the policy needs \"%s: %s\"", key, word);
    read_choice(context, node, key, words, 0);
}

static bool is_configuration(const struct node *root)
{
    static const char *const keys[] = {"log", "retention", "metrics", "notifiers", "exports", NULL};

    return root->type == NODE_MAP && root->children.count && !node_member(root, "spec") &&
           find_word(root->children.items[0]->text, keys) >= 0;
}

bool is_configuration_text(const char *text)
{
    auto_context struct context context = {};
    const struct node *root = parse_document(&context, "", text, strlen(text));

    return root && is_configuration(root);
}

static void parse_root(struct loader *loader, const struct node *root)
{
    static const char *const keys[] = {"apiVersion", "kind", "metadata", "spec", "status", NULL};

    struct context *context = loader->context;
    const struct node *values[5];

    if (root && is_configuration(root)) {
        report(context, root->at,
               "this is a host's configuration, and not a policy; see \"agbpf config check\"");
        return;
    }
    if (!root || !read_fields(context, root, "a policy", keys, values))
        return;
    expect_word(context, root, values[0], "apiVersion", API_VERSION);
    expect_word(context, root, values[1], "kind", "ToolPolicy");
    if (!values[3])
        report(context, root->at, "the policy needs a \"spec\"");
    parse_spec(loader, values[3]);
    parse_status(context, loader->policy, values[4]);
    parse_metadata(context, loader->policy, values[2]);
}

static void parse_text(struct loader *loader, const char *file, const char *text, size_t size)
{
    parse_root(loader, parse_document(loader->context, file, text, size));
}

static bool read_source(struct context *context, const char *source, struct position from,
                        struct buf *text)
{
    if (strncasecmp(source, "builtin:", 8) == 0) {
        const int index = find_word(source + 8, builtin_names);

        if (index < 0)
            report(context, from, "there is no built-in policy \"%s\"%s", source + 8,
                   suggest(context, source + 8, builtin_names));
        else
            buf_puts(text, builtin_texts[index]);
        return index >= 0;
    }

    struct error error = {"it cannot be fetched here"};
    const int fetched = fetch_policy                     ? fetch_policy(source, text, &error)
                        : after_prefix(source, "oci://") ? -ENOENT
                                                         : 0;
    if (fetched < 0)
        report(context, from, "%s is refused: %s", source, error.text);
    if (fetched)
        return fetched > 0;

    const int r = read_file_at(AT_FDCWD, source, MAX_POLICY_BYTES, text);
    if (r == -EFBIG)
        report_limit(context, from, "%s is over the limit of %u MiB of text", source,
                     MAX_POLICY_BYTES >> 20);
    else if (r < 0 && find_word(source, builtin_names) >= 0)
        report(context, from, "cannot read %s; did you mean \"builtin:%s\"?", source, source);
    else if (r < 0)
        report(context, from, "cannot read %s: %s", source, strerror(-r));
    return r >= 0;
}

/* Returns false for a source that two policies both extend, or that extends itself. */
static bool is_new_source(struct loader *loader, const char *identity, struct position from)
{
    for (size_t i = 0; i < loader->depth; i++)
        if (streq(loader->chain[i], identity))
            report(loader->context, from, "%s extends itself", identity);
    if (lists_text(&loader->loaded, identity))
        return false;
    if (loader->depth == MAX_POLICY_DEPTH) {
        report_limit(loader->context, from, "\"extends\" is over the depth limit of %d",
                     MAX_POLICY_DEPTH);
        return false;
    }
    vec_push(&loader->context->arena, &loader->loaded, identity);
    return true;
}

const char *source_identity(struct arena *arena, const char *source)
{
    const int builtin =
        strncasecmp(source, "builtin:", 8) ? -1 : find_word(source + 8, builtin_names);

    return builtin < 0 ? real_path(arena, source) ?: source
                       : arena_printf(arena, "builtin:%s", builtin_names[builtin]);
}

static void load_source(struct loader *loader, const char *source, struct position from)
{
    struct arena *arena = &loader->context->arena;
    const char *identity = source_identity(arena, source);
    auto_buf struct buf text = {};

    if (!is_new_source(loader, identity, from) ||
        !read_source(loader->context, source, from, &text))
        return;
    if (*identity == '/' && real_path(arena, source))
        vec_push(arena, &loader->policy->files, source);
    loader->chain[loader->depth++] = identity;
    parse_text(loader, source, buf_text(&text), text.size);
    loader->depth--;
}

struct policy *policy_load(struct context *context, const char *source)
{
    struct loader loader = {context, policy_new(context, source), .may_open = true};

    load_source(&loader, source, (struct position){.file = source});
    return loader.policy;
}

struct policy *policy_load_text(struct context *context, const char *name, const char *text,
                                size_t size)
{
    struct loader loader = {context, policy_new(context, name), .may_open = true};

    parse_text(&loader, name, text, size);
    return loader.policy;
}

struct policy *policy_parse(struct context *context, const char *text, size_t size)
{
    struct loader loader = {.context = context, .policy = policy_new(context, "policy")};

    parse_text(&loader, "policy", text, size);
    return loader.policy;
}
