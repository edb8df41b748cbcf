// SPDX-License-Identifier: Apache-2.0
/* `allow`, `allow list` and `allow remove`. */
#include "cli/allow.h"

#include "base/text.h"
#include "cli/project.h"
#include "cli/refusals.h"
#include "cli/verbs.h"
#include "policy/lang/parse.h"
#include "policy/resolve/repositories.h"

#include <limits.h>

#define TAKE_UP_ATTEMPTS 150
#define TAKE_UP_PAUSE_US 100000

/* One that did not compile would stop every run in the project. */
static int check_compiles(const json_t *call, const struct proposal *proposal, struct error *error)
{
    static const char empty[] = "{apiVersion: " API_VERSION ", kind: ToolPolicy, spec: {}}";
    const struct environment environment = {"", json_text(call, "workspace"),
                                            json_text(call, "home"), .tmpdir = "/tmp", .path = ""};
    auto_context struct context context = {};
    struct policy *policy = policy_parse(&context, empty, strlen(empty));
    json_auto_t *rules = json_array();
    struct checked_policy checked;
    const int r = rules_add(rules, "",
                            &(struct proposal){proposal->op, proposal->pattern, NULL, true}, error);

    rules_apply(&context, policy, rules, "");
    (void)policy_finish(&context, policy, &environment, &checked);
    return context.errors
               ? fail(error, -EINVAL, "no rule can say that: %s", first_error(&context)->message)
               : r;
}

static int find_proposal(struct arena *arena, const json_t *call, const char *target,
                         struct proposal *ret, struct error *error)
{
    if (json_optional(call, "project") && json_count(call, "person") != the_person())
        return fail(error, -EINVAL, "only the person who started an agent can save rules for it");
    if (!proposal_for(arena, call, target, ret))
        return fail(error, -EINVAL, "no saved rule can allow that. %s",
                    json_optional(call, "layer")
                        ? "It is a policy around the agent's own that refuses it."
                        : json_text(call, "message"));
    if (!json_optional(call, "project"))
        return fail(
            error, -EINVAL,
            "rules are saved only for agents of \"agbpf run\" with a local policy; \"agbpf why\" "
            "shows what to add to this one's");
    return check_compiles(call, ret, error);
}

static int save(struct arena *arena, const json_t *call, const struct proposal *proposal,
                json_t **ret_agents, struct error *error)
{
    auto_saved struct saved saved = NOTHING_SAVED;

    return begin_saving(arena, from_lossless(arena, json_text(call, "project")), &saved, error)
        ?: rules_add(saved_rules(&saved), json_text(call, "scope"), proposal, error)
        ?: finish_saving(&saved, ret_agents, error);
}

int answer_and_save(struct connection *connection, u64 id, bool allow, const char *duration,
                    const char *reason, struct error *error)
{
    auto_arena struct arena arena = {};
    json_auto_t *reply = NULL;
    struct proposal proposal;

    if (!allow || !streq(duration, "always"))
        return send_answer(connection, id, allow, duration, reason, error);

    const int r = ask_daemon(connection, json_pack("{ss}", "do", "approvals"), &reply, error);
    const json_t *call = json_find(json_object_get(reply, "waiting"), "id", id);

    if (!call)
        return r ?: fail(error, -EINVAL, "no call with the id %llu is waiting", id);
    return find_proposal(&arena, call, json_text(call, "target"), &proposal, error)
        ?: send_answer(connection, id, allow, duration, reason, error)
        ?: save(&arena, call, &proposal, NULL, error);
}

static bool any_awaits_rules(const json_t *names)
{
    auto_connection struct connection connection = NO_HASTY_CONNECTION;
    json_auto_t *status = NULL;
    struct error error;

    if (connect_to(&connection, CONTROL_SOCKET, &error) < 0 ||
        ask_daemon(&connection, json_pack("{ss}", "do", "status"), &status, &error) < 0)
        return true;
    json_foreach_item(agent, json_object_get(status, "agents"))
        if (json_flag(agent, "awaits_rules") && json_lists(names, json_text(agent, "name")))
            return true;
    return false;
}

/* Returns an exit status. */
static int tell_of_change(const char *done, const struct proposal *proposal, const char *project,
                          const json_t *agents)
{
    auto_buf struct buf out = {};
    int attempts = 0;

    while (json_array_size(agents) && any_awaits_rules(agents) && ++attempts < TAKE_UP_ATTEMPTS)
        (void)usleep(TAKE_UP_PAUSE_US);
    buf_printf(&out, "%s for ", done);
    put_display(&out, project);
    buf_puts(&out, ": ");
    put_proposal_summary(&out, proposal);
    for (size_t i = 0; i < json_array_size(agents); i++)
        buf_printf(&out, "%s%s",
                   i ? ", "
                   : attempts < TAKE_UP_ATTEMPTS
                       ? "\nThat is now so for "
                       : "\nIts run is stopped or has failed to take that up: ",
                   json_string_value(json_array_get(agents, i)));
    buf_putc(&out, '\n');
    print_buf(stdout, &out);
    return attempts < TAKE_UP_ATTEMPTS ? 0 : EXIT_UNABLE;
}

/* With no id, the agent must have no say in which is meant: it is so only if the latest run has
 * one. */
static int choose_only(struct arena *arena, const refusal_groups *groups,
                       const struct refusal_group **ret, struct error *error)
{
    auto_buf struct buf out = {};
    size_t count = 0;

    vec_foreach(group, groups) {
        const json_t *latest = group->latest;

        if (json_count(latest, "run") != json_count(groups->items[0].latest, "run") ||
            !json_flag(latest, "liftable") || json_flag(latest, "quiet") ||
            streq(json_text(latest, "answer"), "denied"))
            continue;
        put_group(arena, &out, *ret = group, 1);
        count++;
    }
    if (count == 1)
        return 0;
    print_buf(stderr, &out);
    return fail(error, -EINVAL,
                count ? "say which of these, by its number"
                      : "the latest run has no refusal that a rule can allow; see \"agbpf why\"");
}

static int choose_group(const struct options *options, const json_t *refusals,
                        const struct refusal_group **ret, struct error *error)
{
    const char *given = options->operands.count ? options->operands.items[0] : NULL;
    u64 id = ~0ULL;

    if (given && parse_number(given, LLONG_MAX, &id) < 0)
        return fail(error, -EINVAL, "\"%s\" is not a number from \"agbpf why\"", given);

    const refusal_groups groups = group_refusals(options->arena, refusals, id);
    if (!given)
        return choose_only(options->arena, &groups, ret, error);
    vec_foreach(group, &groups)
        if ((*ret = group)->id == id)
            return 0;
    return fail(error, -EINVAL, "the daemon remembers no refusal %s; \"agbpf why\" lists them",
                given);
}

int do_allow(const struct options *options)
{
    struct options asked = *options;
    json_auto_t *refusals = NULL, *agents = NULL;
    const struct refusal_group *group = NULL;
    struct proposal proposal;
    struct error error;

    asked.values[OPT_ALL] = options->operands.count ? "" : NULL;

    int r = fetch_refusals(&asked, &refusals, &(size_t){0}, &error)
                ?: choose_group(options, refusals, &group, &error);
    if (r || !group)
        return exit_status(r, &error);

    const json_t *call = group->latest;
    const char *target = options->values[OPT_FOLDER]
                             ? folder_to_allow(options->arena, call, group->target)
                             : group->target;
    if (!target)
        return usage_error("the folder around that is too broad to allow; leave out --folder");
    r = find_proposal(options->arena, call, target, &proposal, &error)
            ?: save(options->arena, call, &proposal, &agents, &error);
    return r < 0 ? exit_status(r, &error)
                 : tell_of_change("Allowed", &proposal, json_text(call, "project"), agents);
}

int do_allow_list(const struct options *options)
{
    auto_saved struct saved saved = NOTHING_SAVED;
    auto_buf struct buf out = {};
    struct environment environment;
    struct error error;
    const int status = environment_to_inspect(options, &environment)
                           ?: exit_status(saved_open(options->arena, the_person(),
                                                     main_work_tree(options->arena, &environment),
                                                     false, &saved, &error),
                                          &error);

    if (status)
        return status;
    json_foreach_index(i, rule, saved_rules(&saved)) {
        const struct proposal proposal = proposal_from_json(rule);

        if (options->values[OPT_JSON]) {
            put_json_line(&out, rule);
            continue;
        }
        buf_printf(&out, "%zu  ", i + 1);
        put_proposal_summary(&out, &proposal);
        buf_puts(&out, *json_text(rule, "policy") ? "  (under " : "");
        put_display(&out, json_text(rule, "policy"));
        buf_puts(&out, *json_text(rule, "policy") ? ")\n" : "\n");
    }
    if (!out.size && !options->values[OPT_JSON])
        buf_puts(&out, "No rule is saved for this project.\n");
    print_buf(stdout, &out);
    return 0;
}

int do_allow_remove(const struct options *options)
{
    auto_saved struct saved saved = NOTHING_SAVED;
    const char *given = options->operands.items[0];
    struct environment environment;
    json_auto_t *agents = NULL;
    struct error error;
    u64 number = 0;
    const int status = environment_to_inspect(options, &environment)
                           ?: exit_status(begin_saving(options->arena,
                                                       main_work_tree(options->arena, &environment),
                                                       &saved, &error),
                                          &error);

    if (status)
        return status;
    if (parse_number(given, json_array_size(saved_rules(&saved)), &number) < 0 || !number)
        return usage_error("\"%s\" is not a number from \"agbpf allow list\"", given);

    json_auto_t *rule = json_incref(json_array_get(saved_rules(&saved), number - 1));
    const struct proposal proposal = proposal_from_json(rule);
    (void)json_array_remove(saved_rules(&saved), number - 1);
    return exit_status(finish_saving(&saved, &agents, &error), &error)
               ?: tell_of_change("No longer allowed", &proposal,
                                 json_text(saved.document, "project"), agents);
}
