// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/servers.h"

#include "base/sha256.h"
#include "base/text.h"

#define MAX_SERVER_NAME 24 /* it becomes part of an agent's */
#define MAX_ENTRIES 4096

bool is_server_name(const char *name)
{
    return *name && strlen(name) <= MAX_SERVER_NAME &&
           !name[strspn(name, VARIABLE_CHARACTERS ".-")] && !strchr(".-", *name) &&
           !streq(name, "accept");
}

/* Of a map whose keys are the user's own. 0 if it is wrong. */
static size_t count_entries(struct context *context, const struct node *map, const char *what,
                            size_t most)
{
    if (!map || map->type == NODE_NULL)
        return 0;
    if (map->type != NODE_MAP || map->children.count > 2 * most) {
        report(context, map->at, "\"%s\" must be a map, of at most %zu entries", what, most);
        return 0;
    }
    for (size_t i = 0; i < map->children.count; i += 2)
        if (node_member(map, map->children.items[i]->text) != map->children.items[i + 1])
            report(context, map->children.items[i]->at, "the key \"%s\" is repeated",
                   map->children.items[i]->text);
    return map->children.count / 2;
}

static named_texts read_named_texts(struct context *context, const struct node *map,
                                    const char *what)
{
    named_texts list = {};

    for (size_t i = 0, count = count_entries(context, map, what, MAX_ENTRIES); i < count; i++) {
        const struct node *key = map->children.items[2 * i],
                          *value = map->children.items[2 * i + 1];

        vec_push(&context->arena, &list,
                 (struct named_text){key->text, read_text(context, value, what) ?: "", value->at});
    }
    return list;
}

static void check_entries(struct context *context, const struct server *server)
{
    /* The text is left out, since it may be the secret. */
    vec_foreach(secret, &server->secrets)
        if (!is_made_of(secret->name, VARIABLE_CHARACTERS) || !*secret->text ||
            !strchr("/~$.", *secret->text))
            report(context, secret->at,
                   "\"env\" maps a variable's name to the path of a file that holds its value, and "
                   "never to the value");
    vec_foreach(pin, &server->pins)
        if (!is_hex(after_prefix(pin->text, "sha256:") ?: "", SHA256_HEX))
            report(context, pin->at, "\"%s\" is not sha256:HEX, as \"agbpf mcp accept\" prints it",
                   pin->text);
}

static void place_server(struct context *context, struct policy *policy,
                         const struct server *server)
{
    struct server *inherited = vec_named(&policy->servers, server->name);

    if (inherited)
        *inherited = *server;
    else if (policy->servers.count == MAX_SERVERS)
        report_limit(context, server->at, "over the limit of %d servers", MAX_SERVERS);
    else
        vec_push(&context->arena, &policy->servers, *server);
}

void parse_servers(struct context *context, struct policy *policy, const struct node *node,
                   struct policy *(*load)(void *data, const struct node *node), void *data)
{
    static const char *const keys[] = {"command", "cwd", "env", "tools", "policy", "url", NULL};

    for (size_t i = 0, count = count_entries(context, node, "servers", MAX_SERVERS); i < count;
         i++) {
        const struct node *name = node->children.items[2 * i], *values[COUNT_OF(keys) - 1];

        if (!read_fields(context, node->children.items[2 * i + 1], "a server", keys, values))
            continue;

        struct server server = {name->text,
                                name->at,
                                .folder = read_text(context, values[1], "cwd") ?: "/",
                                .url = read_text(context, values[5], "url"),
                                .secrets = read_named_texts(context, values[2], "env"),
                                .pins = read_named_texts(context, values[3], "tools"),
                                .policy = values[4] ? load(data, values[4])
                                                    : policy_new(context, name->at.file)};
        server.command = read_texts(context, values[0], "a word of the command");
        if (!is_server_name(server.name))
            report(context, name->at,
                   "a server's name has 1 to %d letters, digits and ._-, and is not \"accept\"",
                   MAX_SERVER_NAME);
        if (server.command.count && !values[4])
            report(context, name->at, "a server with a \"command\" needs a \"policy\" of its own");
        if (server.url && (values[0] || values[1] || values[2] || values[4]))
            report(context, name->at,
                   "a server with a \"url\" is not started, so it has no \"command\", \"cwd\", "
                   "\"env\" or \"policy\"; give it a secret under \"credentials\"");
        check_entries(context, &server);
        place_server(context, policy, &server);
    }
}
