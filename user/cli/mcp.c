// SPDX-License-Identifier: Apache-2.0
/* `mcp` and `mcp accept`. */
#include "artifact/seal.h"
#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "cli/environment.h"
#include "cli/verbs.h"
#include "client/connection.h"
#include "mcp/accepted_tools.h"
#include "mcp/lone_judge.h"
#include "mcp/standalone.h"
#include "policy/check/tool_check.h"
#include "policy/lang/servers.h"

#include <fcntl.h>
#include <sys/file.h>

static bool check_name(const char *name)
{
    if (!is_server_name(name))
        say("\"%s\" cannot name a server: use up to 24 letters, digits and ._-", name);
    return is_server_name(name);
}

static const char *log_folder(const struct options *options, const char *name)
{
    return options->values[OPT_LOG_DIR]
               ?: arena_printf(options->arena, "%s/mcp/%s",
                               user_state_folder(options->arena, getenv("HOME") ?: "/nonexistent"),
                               name);
}

static int wrap_server(const struct options *options)
{
    const char *name = options->values[OPT_NAME];
    auto_context struct context context = {};
    strings argv = options->operands;
    struct environment environment;
    struct checked_policy checked;

    if (!name || !options->values[OPT_POLICY])
        return usage_error(
            "wrapping a server needs --policy and --name; inside an agent, give only the server's "
            "name");
    if (!check_name(name) || environment_to_inspect(options, &environment))
        return EXIT_USAGE;

    const bool compiles = policy_prepare(&context, chosen_policy(options), &environment, &checked);
    const size_t failures = compiles ? policy_run_tests(&checked) : 0;
    if (compiles)
        warn_of_idle_tool_rules(&context, checked.policy);
    if (!context.errors)
        seal_artifacts(&context, checked.policy, environment.root);
    if (print_diagnostics(&context))
        return failures == context.errors ? EXIT_FINDING : EXIT_USAGE;
    checked.policy->audit |= options->values[OPT_AUDIT] != NULL;
    vec_push(options->arena, &argv, NULL);
    return run_gate_alone(checked.policy, name, log_folder(options, name), argv.items);
}

/* The reply comes when the gate has ended. */
static int hand_over(const char *name, struct arena *arena)
{
    auto_connection struct connection connection = NO_CONNECTION;
    json_auto_t *reply = NULL;
    struct error error;
    int r = connect_to(&connection, AGENT_SOCKET, &error);

    if (r == 0 &&
        (r = send_descriptors(connection.fd, arena_printf(arena, MCP_REQUEST "%s\n", name),
                              (int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, 3, 0)) < 0)
        error_format(&error, r, "cannot hand its stdin and stdout to the daemon: %m");
    if (r < 0)
        return exit_status(r, &error);
    /* So that the client sees the end when the gate closes them. */
    auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    (void)dup2(null, STDIN_FILENO);
    (void)dup2(null, STDOUT_FILENO);
    r = receive_message(&connection, &reply, &error);
    return exit_status(r, &error);
}

int do_mcp(const struct options *options)
{
    for (int id = 0; id < OPT_COUNT; id++)
        if (options->values[id] || options->operands.count > 1)
            return wrap_server(options);
    return check_name(options->operands.items[0])
               ? hand_over(options->operands.items[0], options->arena)
               : EXIT_USAGE;
}

/* Those of a gate that stands alone, and unless its folder is named those of the daemon's too. */
static int accept_tools(const struct options *options, const json_t *names, json_t *tools,
                        struct error *error)
{
    const char *name = options->operands.items[0];
    auto_close int dir = open_directory(log_folder(options, name));
    json_auto_t *reply = NULL;
    int r =
        dir < 0 || flock(dir, LOCK_EX) < 0
            ? 0
            : accept_offered_tools(dir, accepted_file(options->arena, name), names, tools, error);

    if (r < 0 || options->values[OPT_LOG_DIR])
        return r;
    r = call_daemon(json_pack("{ss ss sO}", "do", "accept", "server", name, "tools", names), &reply,
                    error);
    (void)json_array_extend(tools, json_object_get(reply, "tools"));
    return r == -ECONNREFUSED || json_array_size(tools) ? 0 : r;
}

static void put_tool(struct buf *out, const json_t *tool)
{
    buf_printf(out, "%-10s%s  ", json_flag(tool, "changed") ? "accepted" : "unchanged",
               json_text(tool, "digest"));
    put_display_line(out, "", json_text(tool, "name"));
    if (json_flag(tool, "changed"))
        put_display_line(out, "    ", json_text(tool, "definition"));
}

int do_mcp_accept(const struct options *options)
{
    const strings given = {options->operands.items + 1, options->operands.count - 1, 0};
    json_auto_t *names = texts_to_json(&given), *tools = json_array();
    auto_buf struct buf out = {};
    struct error error;

    if (!check_name(options->operands.items[0]))
        return EXIT_USAGE;

    int r = accept_tools(options, names, tools, &error);
    if (r == 0 && !json_array_size(tools))
        r = fail(&error, -EINVAL,
                 "no such tool of a server named %s has been seen; for a gate with a log folder of "
                 "its own, give --log-dir",
                 options->operands.items[0]);
    json_foreach_item(tool, tools)
        (options->values[OPT_JSON] ? put_json_line : put_tool)(&out, tool);
    print_buf(stdout, &out);
    return exit_status(r, &error);
}
