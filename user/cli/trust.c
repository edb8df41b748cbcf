// SPDX-License-Identifier: Apache-2.0
/* Also `policy trust` and `policy init`. */
#include "cli/trust.h"

#include "base/text.h"
#include "cli/output.h"
#include "cli/sources.h"
#include "cli/verbs.h"
#include "policy/check/diff.h"
#include "policy/resolve/repositories.h"

#include <fcntl.h>
#include <termios.h>

#define KEPT_DIGESTS 64

/* Appends a line for each thing. Whatever cannot be compared counts as more. */
static void put_what_is_wider(const struct project *project, struct buf *out)
{
    const json_t *last = json_object_get(project->saved.document, "trusted");
    json_auto_t *kept = json_deep_copy(json_object_get(last, "sources"));
    auto_context struct context old = {}, new = {};
    struct arena *arena = project->options.arena;
    struct checked_policy before, after;
    struct environment environment = *project->environment;

    environment.is_compared = true;

    const bool has_new =
        policy_prepare(&new, chosen_policy(&project->options), &environment, &after);
    (void)remember_sources(kept);

    const bool has_old = policy_prepare(&old, json_optional(last, "policy") ?: DEFAULT_POLICY,
                                        &environment, &before);
    (void)remember_sources(project->sources);
    if (!has_old || !has_new) {
        buf_puts(out, "  Perhaps anything: the two cannot be compared.\n");
        return;
    }

    const changes found = policy_diff(arena, &before, &after);
    const strings lines = summarise_changes(arena, &before, &after, &found, WIDER);
    vec_foreach(line, &lines)
        put_display_line(out, "  ", *line);
    /* That makes a long list, whose start may have left the screen. */
    if (lines.count && has_built_in_rule(before.compiled->policy, "secrets") &&
        !has_built_in_rule(after.compiled->policy, "secrets"))
        buf_puts(out, "In short, it drops the built-in guard on your credentials. To keep that, "
                      "give it \"extends: " DEFAULT_POLICY "\".\n");
}

static int record_trust(struct project *project, const char *digest, struct error *error)
{
    struct saved *saved = &project->saved;
    const int r = begin_saving(project->options.arena, project->folder, saved, error);

    if (r < 0)
        return r;

    json_t *digests = json_incref(json_object_get(saved->document, "digests")) ?: json_array();
    append_item(digests, json_string(digest));
    if (json_array_size(digests) > KEPT_DIGESTS)
        (void)json_array_remove(digests, 0);
    set_member(saved->document, "digests", digests);
    set_member(saved->document, "trusted",
               json_pack("{so sO}", "policy", json_lossless(chosen_policy(&project->options)),
                         "sources", project->sources));
    return finish_saving(saved, NULL, error);
}

static bool person_agrees(void)
{
    auto_close int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    char line[16] = "";

    if (!isatty(STDERR_FILENO) || tcgetpgrp(terminal) != getpgrp())
        return false;
    (void)tcflush(terminal, TCIFLUSH);
    (void)fputs("Trust it? [y/N] ", stderr);
    if (read(terminal, line, sizeof(line) - 1) < 0)
        return false;
    line[strcspn(line, "\r\n")] = '\0';
    return find_word(line, TEXTS("y", "yes")) >= 0;
}

static int settle_trust(struct project *project, const struct account *account, bool is_given)
{
    const bool has_last = json_object_get(project->saved.document, "trusted");
    const char *policy = project->options.values[OPT_POLICY];
    char digest[SHA256_HEX + 1];
    auto_buf struct buf wider = {};
    struct error error;

    if (json_digest(project->sources, digest) < 0)
        out_of_memory();
    if (*project->scope || project->options.policy_text || (!policy && !has_last) ||
        json_lists(json_object_get(project->saved.document, "digests"), digest))
        return 0;
    if (!act_as_invoker(&project->options, account))
        return EXIT_UNABLE;
    put_what_is_wider(project, &wider);
    if (!stop_acting_as_invoker())
        return EXIT_UNABLE;
    if (wider.size || wider.failed) {
        say("%s allows more than %s:",
            policy ?: "this project has lost its " PROJECT_POLICY ", and the default",
            has_last ? "the policy that you last used here" : "the default policy");
        print_buf(stderr, &wider);
    }
    if ((wider.size || wider.failed) && !is_given && !person_agrees()) {
        say("nothing was run; \"agbpf policy trust\" accepts it, and --policy names another");
        return EXIT_FINDING;
    }
    return exit_status(record_trust(project, digest, &error), &error);
}

int check_trust(struct project *project, const struct account *account)
{
    return settle_trust(project, account, false);
}

/* Returns an exit status. */
static int begin_as_invoker(const struct options *options, struct environment *environment,
                            struct account *account)
{
    struct error error;

    return environment_to_inspect(options, environment)
        ?: exit_status(choose_account(options, account, &error), &error)
        ?: (act_as_invoker(options, account) ? 0 : EXIT_UNABLE);
}

int do_policy_trust(const struct options *options)
{
    auto_project struct project project = NO_PROJECT;
    auto_context struct context context = {};
    struct environment environment;
    struct checked_policy checked;
    struct account account;
    struct error error;
    int status = begin_as_invoker(options, &environment, &account);

    if (status)
        return status;
    status = exit_status(project_open(options, &environment, &project, &error), &error)
                 ?: check_to_enforce(&project.options, &environment, &context, &checked);
    if (!stop_acting_as_invoker())
        return EXIT_UNABLE;
    if (status || (status = settle_trust(&project, &account, true)))
        return status;
    say("runs in %s use %s", project.folder, chosen_policy(&project.options));
    return 0;
}

static void put_starter(struct buf *out, const char *name, const json_t *rules)
{
    auto_buf struct buf lines = {};

    json_foreach_item(rule, rules) {
        const struct proposal proposal = proposal_from_json(rule);

        if (!*json_text(rule, "policy"))
            put_proposal(&lines, &proposal);
    }
    buf_printf(out,
               "# What agents may do in this project. \"agbpf run\" finds this file, and asks each "
               "person\n"
               "# once before it trusts a version that allows more. Check it with \"agbpf policy "
               "check\".\n"
               "apiVersion: " API_VERSION "\nkind: ToolPolicy\nmetadata:\n  name: \"%s\"\nspec:\n"
               "  extends: [" DEFAULT_POLICY "]\n  rules:\n"
               "    # - {name: database, action: allow, connect: \"localhost:5432\"}\n"
               "    # - {name: customer-data, action: deny, read: ./fixtures/customers}\n"
               "    # - {name: migrations, action: ask, exec: alembic upgrade}\n",
               name);
    for (char *rest = (char *)buf_text(&lines); *rest;)
        buf_printf(out, "    %s\n", strsep(&rest, "\n"));
}

int do_policy_init(const struct options *options)
{
    auto_saved struct saved saved = NOTHING_SAVED;
    struct options own = *options;
    struct arena *arena = options->arena;
    auto_buf struct buf text = {};
    struct environment environment;
    struct account account;
    struct error error;
    int status = begin_as_invoker(options, &environment, &account);

    if (status)
        return status;
    own.values[OPT_OUTPUT] = arena_printf(arena, "%s/" PROJECT_POLICY, environment.workspace);
    if (access(own.values[OPT_OUTPUT], F_OK) == 0)
        return usage_error("%s exists already", own.values[OPT_OUTPUT]);
    status = exit_status(
        saved_open(arena, the_person(), main_work_tree(arena, &environment), false, &saved, &error),
        &error);
    if (status)
        return status;
    put_starter(&text, agent_name_from(arena, environment.workspace), saved_rules(&saved));
    if (!(status = write_output(&own, &text, 0644)))
        say("wrote %s%s; commit it to share it", own.values[OPT_OUTPUT],
            rules_count(saved_rules(&saved), "") ? ", with the rules that you have saved here"
                                                 : "");
    return status;
}
