// SPDX-License-Identifier: Apache-2.0

#include "audit/show.h"
#include "base/text.h"
#include "base/time.h"
#include "cli/environment.h"
#include "cli/refusals.h"
#include "cli/verbs.h"
#include "cli/vm.h"
#include "client/connection.h"
#include "policy/resolve/repositories.h"
#include "vm/session.h"

#define GROUP_LINES 3
#define SHOWN_GROUPS 8
#define TOLD_GROUPS 5
#define TOLD_BYTES 300 /* of one call */

static int ask_why(const char *request, json_t **ret, struct error *error)
{
    auto_connection struct connection connection = NO_CONNECTION;
    json_auto_t *reply = NULL;
    auto_buf struct buf path = {};
    const int r = connect_to(&connection, AGENT_SOCKET, error)
                      ?: ask_daemon(&connection, json_pack("{ss}", "do", request), &reply, error);

    if (r == -ECONNREFUSED && uses_vm()) {
        buf_printf(&path, "%s/" LAST_REFUSALS_FILE, chosen_vm_folder);
        reply = json_load_file(buf_text(&path), 0, NULL) ?: json_pack("{s[]}", "refusals");
    }
    *ret = json_incref(json_object_get(reply, "refusals"));
    return reply ? 0 : r;
}

/* An agent that was attached has no project, but may have this workspace. */
static bool is_from_here(const json_t *refusal, const char *project)
{
    return streq(json_optional(refusal, "project") ?: json_text(refusal, "workspace"), project);
}

static const char *project_here(const struct options *options)
{
    struct environment environment;
    struct account account;
    struct error error;
    auto_buf struct buf name = {};

    if (choose_account(options, &account, &error) < 0 ||
        environment_here(options, &account, &environment, &error) < 0)
        return "/";
    put_lossless(&name, main_work_tree(options->arena, &environment));
    return arena_text(options->arena, &name);
}

int fetch_refusals(const struct options *options, json_t **ret, size_t *ret_elsewhere,
                   struct error *error)
{
    const char *agent = options->values[OPT_AGENT], *project = project_here(options);
    json_auto_t *all = NULL;
    const int r = ask_why("why", &all, error);
    bool is_narrowed = false;

    json_foreach_item(refusal, all)
        is_narrowed |= is_from_here(refusal, project) && !json_flag(refusal, "quiet");
    is_narrowed &= !agent && !options->values[OPT_ALL] && !options->values[OPT_JSON];
    *ret = json_array();
    *ret_elsewhere = 0;
    json_foreach_item(refusal, all) {
        if (is_narrowed && !is_from_here(refusal, project))
            *ret_elsewhere += !json_flag(refusal, "quiet");
        else if (!agent || streq(agent, json_text(refusal, "agent")))
            append_item(*ret, json_incref(refusal));
    }
    return r;
}

/* As when a command is run again. */
static bool repeats_a_later_one(const refusal_groups *groups, const struct refusal_group *group)
{
    for (const struct refusal_group *later = groups->items; later < group; later++)
        if (streq(later->target, group->target) && later->members.count >= group->members.count &&
            same_members(later->latest, group->latest, TEXTS("op", "rule", "workspace")))
            return true;
    return false;
}

/* Returns how many groups are left out. */
static size_t put_groups(struct arena *arena, struct buf *out, const json_t *refusals, size_t most)
{
    const refusal_groups groups = group_refusals(arena, refusals, ~0ULL);
    size_t count = 0;

    vec_foreach(group, &groups) {
        if (repeats_a_later_one(&groups, group) || count++ >= most)
            continue;
        put_local_time(out, json_text(group->latest, "time"));
        buf_printf(out, " %s:\n", json_text(group->latest, "agent"));
        put_group(arena, out, group, GROUP_LINES);
    }
    return count > most ? count - most : 0;
}

static void put_for_model(struct buf *out, const struct refusal_group *group)
{
    auto_buf struct buf call = {};
    const json_t *latest = group->latest;

    put_call_summary(&call, latest);

    size_t size = call.size < TOLD_BYTES ? call.size : TOLD_BYTES;
    while ((buf_text(&call)[size] & 0xc0) == 0x80)
        size--;
    buf_printf(out, "- %.*s%s", (int)size, buf_text(&call), size < call.size ? "..." : "");
    if (group->members.count > 1)
        buf_printf(out, ", and %zu more like it", group->members.count - 1);
    put_display_line(out, ". ", json_text(latest, "message"));
    put_answer(out, latest);
    if (json_flag(latest, "liftable") && json_optional(latest, "project") &&
        !streq(json_text(latest, "answer"), "denied"))
        buf_printf(out, "    The user can allow it, outside this session, with: agbpf allow %llu\n",
                   group->id);
}

/* Claude Code, Codex and Gemini CLI all take this form of reply from a hook after a tool. Whatever
 * goes wrong here must not disturb the agent's work. */
static int answer_hook(struct arena *arena)
{
    json_auto_t *input = json_loadfd(STDIN_FILENO, JSON_ALLOW_NUL, NULL), *news = NULL;
    auto_buf struct buf text = {};

    (void)ask_why("news", &news, &(struct error){});

    const refusal_groups groups = group_refusals(arena, news, ~0ULL);
    if (!groups.count)
        return 0;
    buf_puts(&text, "agbpf, the security policy that the user runs you under, refused this:\n");
    for (size_t i = 0; i < groups.count && i < TOLD_GROUPS; i++)
        put_for_model(&text, &groups.items[i]);
    if (groups.count > TOLD_GROUPS)
        buf_printf(&text, "\"agbpf why\" lists %zu more.\n", groups.count - TOLD_GROUPS);
    buf_puts(&text,
             "This is deliberate, and is no fault of the network or of file permissions. Do not "
             "retry it, and do not try another way to the same thing. Go on without it if you "
             "can; otherwise stop, and tell the user what you need and why.");

    print_new_json_line(json_pack("{s{ss ss}}", "hookSpecificOutput", "hookEventName",
                                  json_optional(input, "hook_event_name") ?: "PostToolUse",
                                  "additionalContext", buf_text(&text)));
    return 0;
}

int do_why(const struct options *options)
{
    const bool is_json = options->values[OPT_JSON], is_all = options->values[OPT_ALL];
    json_auto_t *refusals = NULL, *shown = json_array();
    auto_buf struct buf out = {};
    size_t hidden = 0;
    struct error error;

    if (options->values[OPT_HOOK])
        return answer_hook(options->arena);

    const int r = fetch_refusals(options, &refusals, &hidden, &error);
    if (r < 0)
        return exit_status(r, &error);
    json_foreach_item(refusal, refusals) {
        if (json_flag(refusal, "quiet") && !is_all)
            hidden++;
        else
            append_item(shown, json_incref(refusal));
    }
    for (size_t i = 0; is_json && i < json_array_size(shown); i++) {
        add_fixes(options->arena, json_array_get(shown, i));
        put_json_line(&out, json_array_get(shown, i));
    }
    if (!is_json)
        hidden += put_groups(options->arena, &out, shown, is_all ? ~0UL : SHOWN_GROUPS);
    if (!is_json && !out.size)
        buf_puts(&out, "No refusals since the daemon started.\n");
    if (!is_json && hidden)
        buf_printf(&out,
                   "Routine probes, older refusals and other projects', which --all shows: %zu\n",
                   hidden);
    print_buf(stdout, &out);
    return 0;
}
