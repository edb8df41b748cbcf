// SPDX-License-Identifier: Apache-2.0
/* `policy diff`. */
#include "policy/check/diff.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/environment.h"
#include "cli/verbs.h"

static json_t *change_to_json(const struct change *change)
{
    return json_pack("{ss ss ss sb so}", "subject", change->subject, "before", change->before,
                     "after", change->after, "conditional", change->conditional, "examples",
                     texts_to_json(&change->examples));
}

static bool has_widened(const changes *found)
{
    vec_foreach(change, found)
        if (change->direction == WIDER)
            return true;
    return false;
}

static void print_changes(const changes *found)
{
    json_auto_t *wider = json_array(), *narrower = json_array();

    vec_foreach(change, found)
        (void)json_array_append_new(change->direction == WIDER ? wider : narrower,
                                    change_to_json(change));

    print_new_json_line(json_pack("{sb sO sO}", "widened", has_widened(found), "wider", wider,
                                  "narrower", narrower));
}

static void print_summary(struct arena *arena, const struct checked_policy *before,
                          const struct checked_policy *after, const changes *found)
{
    static const char *const headings[] = {
        [WIDER] = "More is allowed:\n", [NARROWER] = "Less is allowed:\n"};
    auto_buf struct buf out = {};

    for (enum direction direction = WIDER; direction <= NARROWER; direction++) {
        const strings lines = summarise_changes(arena, before, after, found, direction);

        buf_puts(&out, lines.count ? headings[direction] : "");
        vec_foreach(line, &lines)
            put_display_line(&out, "  ", *line);
    }
    (void)fputs(out.size ? buf_text(&out) : "Both allow the same.\n", stdout);
}

int do_policy_diff(const struct options *options)
{
    auto_context struct context old = {}, new = {};
    struct checked_policy before, after;
    struct environment environment;
    const int status = environment_to_inspect(options, &environment);

    if (status)
        return status;
    environment.is_compared = true;
    (void)policy_prepare(&old, options->operands.items[0], &environment, &before);
    (void)policy_prepare(&new, options->operands.items[1], &environment, &after);

    const bool old_is_bad = print_diagnostics(&old);
    if (print_diagnostics(&new) || old_is_bad)
        return EXIT_USAGE;

    const changes found = policy_diff(options->arena, &before, &after);
    if (options->values[OPT_JSON])
        print_changes(&found);
    else
        print_summary(options->arena, &before, &after, &found);
    return has_widened(&found) ? EXIT_FINDING : 0;
}
