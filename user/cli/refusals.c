// SPDX-License-Identifier: Apache-2.0
#include "cli/refusals.h"

#include "audit/show.h"
#include "base/links.h"
#include "base/text.h"
#include "cli/vm.h"
#include "policy/author/generalise.h"
#include "policy/check/fix.h"

#define TO_ALLOW \
    "To allow it, add this under \"rules:\" in your policy (\"agbpf policy init\" starts one)"

void put_refusal(struct buf *out, const json_t *refusal)
{
    const char *program = json_text_at(refusal, "process.exe");

    put_call_summary(out, refusal);
    if (*program) {
        buf_puts(out, " by ");
        put_display(out, program);
    }
    if (json_count(refusal, "count") > 1)
        buf_printf(out, ", %llu times", json_count(refusal, "count"));
    buf_putc(out, '\n');
}

static void put_message(struct buf *out, const json_t *refusal)
{
    if (*json_text(refusal, "message"))
        put_display_line(out, "    ", json_text(refusal, "message"));
}

/* A fix is printable ASCII already. */
static void put_fix_lines(struct buf *out, const char *fix)
{
    if (*fix)
        buf_puts(out, "    " TO_ALLOW ":\n");
    for (size_t size; *fix; fix += size + (fix[size] != '\0'))
        buf_printf(out, "      %.*s\n", (int)(size = strcspn(fix, "\n")), fix);
}

void put_advice(struct buf *out, const json_t *refusal)
{
    put_message(out, refusal);
    put_fix_lines(out, json_text(refusal, "fix"));
}

static struct environment environment_of_call(const json_t *call)
{
    return (struct environment){.root = "",
                                .workspace = json_optional(call, "workspace") ?: "/",
                                .home = json_optional(call, "home") ?: "/",
                                .tmpdir = "/",
                                .ssh_agent = json_optional(call, "ssh_agent")};
}

static int op_of(const json_t *call)
{
    return find_word(json_text(call, "op"), op_names);
}

bool proposal_for(struct arena *arena, const json_t *call, const char *target, struct proposal *ret)
{
    const struct environment environment = environment_of_call(call);
    const char *rule = json_text(call, "rule");

    /* The end of a long command is not known, and an exception with no words is for any. */
    if (!json_flag(call, "liftable") || op_of(call) < 0 || json_object_get(call, "argv_bytes") ||
        (program_alias(call) && !strchr(target, ' ') && !streq(rule, "default")))
        return false;
    *ret = propose(
        arena, &environment,
        &(struct refused_call){op_of(call), from_lossless(arena, target),
                               streq(rule, "default") || json_flag(call, "offer") ? NULL : rule,
                               json_flag(call, "needs_allow"), json_at(call, "process.argv")});
    return true;
}

static bool may_widen(const json_t *call)
{
    return json_flag(call, "liftable") && op_of(call) >= 0 && op_of(call) <= OP_DELETE &&
           (streq(json_text(call, "rule"), "default") || json_flag(call, "offer"));
}

const char *folder_to_allow(struct arena *arena, const json_t *call, const char *target)
{
    const struct environment environment = environment_of_call(call);

    return may_widen(call) && *target == '/'
               ? common_folder(&(struct shaper){arena, &environment, 0}, target, target)
               : NULL;
}

static void add_fix(struct arena *arena, json_t *refusal, const char *key, const char *target)
{
    auto_buf struct buf fix = {};
    struct proposal proposal;

    if (!target || !proposal_for(arena, refusal, target, &proposal))
        return;
    put_proposal(&fix, &proposal);
    set_member(refusal, key, json_string(buf_text(&fix)));
}

void add_fixes(struct arena *arena, json_t *refusal)
{
    const char *target = json_text(refusal, "target");

    add_fix(arena, refusal, "fix", target);
    add_fix(arena, refusal, "folder_fix", folder_to_allow(arena, refusal, target));
}

/* What the group would be about with REFUSAL in it, or NULL if that does not belong there. */
static const char *target_with(struct arena *arena, const struct refusal_group *group,
                               const json_t *refusal)
{
    const struct environment environment = environment_of_call(refusal);
    const char *target = json_text(refusal, "target");

    if (!same_members(group->latest, refusal,
                      TEXTS("run", "op", "rule", "layer", "message", "answer", "comment",
                            "enforced", "liftable")))
        return NULL;
    if (!json_flag(refusal, "liftable") || streq(target, group->target) ||
        (may_widen(refusal) && is_within(target, group->target)))
        return group->target;
    if (!may_widen(refusal) || *target != '/')
        return NULL;
    return is_within(group->target, target) && !is_broad_folder(target) &&
                   !is_within(environment.workspace, target)
               ? target
               : common_folder(&(struct shaper){arena, &environment, 0}, group->target, target);
}

static void add_to_group(struct arena *arena, refusal_groups *groups, json_t *refusal)
{
    struct refusal_group *home = NULL;
    const char *target = NULL;

    vec_foreach(group, groups)
        if (!home && (target = target_with(arena, group, refusal)))
            home = group;
    home = home ?: vec_push(arena, groups, (struct refusal_group){.latest = refusal});
    home->target = target ?: json_text(refusal, "target");
    home->id = json_count(refusal, "id");
    if (strcmp(json_text(refusal, "time"), json_text(home->latest, "time")) > 0)
        home->latest = refusal;
    vec_push(arena, &home->members, refusal);
}

static int by_id(const void *one, const void *two)
{
    return json_compare_numbers(json_object_get(*(json_t *const *)one, "id"),
                                json_object_get(*(json_t *const *)two, "id"));
}

static int newest_first(const void *one, const void *two)
{
    return strcmp(json_text(((const struct refusal_group *)two)->latest, "time"),
                  json_text(((const struct refusal_group *)one)->latest, "time"));
}

refusal_groups group_refusals(struct arena *arena, const json_t *refusals, u64 last_id)
{
    VEC(json_t *) sorted = {};
    refusal_groups groups = {};

    json_foreach_item(refusal, refusals)
        if (json_is_integer(json_object_get(refusal, "id")) && json_count(refusal, "id") <= last_id)
            vec_push(arena, &sorted, refusal);
    if (!sorted.count)
        return groups;
    qsort((void *)sorted.items, sorted.count, sizeof(json_t *), by_id);
    vec_foreach(each, &sorted)
        add_to_group(arena, &groups, *each);
    if (groups.count)
        qsort(groups.items, groups.count, sizeof(*groups.items), newest_first);
    return groups;
}

void put_answer(struct buf *out, const json_t *refusal)
{
    const char *answer = json_text(refusal, "answer"), *comment = json_text(refusal, "comment");

    if (streq(answer, "timeout"))
        buf_puts(out, "    Nobody answered in time.\n");
    if (!streq(answer, "denied"))
        return;
    put_display_line(out, *comment ? "    A person said no: " : "    A person said no.", comment);
}

static void put_way_to_allow(struct arena *arena, struct buf *out,
                             const struct refusal_group *group)
{
    const json_t *latest = group->latest;
    auto_buf struct buf fix = {};
    struct proposal proposal;

    if (json_optional(latest, "layer"))
        buf_puts(out,
                 "    That policy encloses the agent's own, and only its owner can change it.\n");
    if (streq(json_text(latest, "answer"), "denied") ||
        !proposal_for(arena, latest, group->target, &proposal))
        return;
    if (!json_optional(latest, "project")) {
        put_proposal(&fix, &proposal);
        put_fix_lines(out, buf_text(&fix));
        return;
    }
    buf_printf(out, "    To allow it from now on: %sagbpf allow %llu%s  (",
               getuid() == 0 && getenv("SUDO_UID") ? "sudo " : "", group->id, vm_option());
    put_proposal_summary(out, &proposal);
    buf_puts(out, folder_to_allow(arena, latest, group->target) && group->members.count == 1
                      ? ", or with --folder all of its folder)\n"
                      : ")\n");
}

void put_group(struct arena *arena, struct buf *out, const struct refusal_group *group, size_t most)
{
    const size_t count = group->members.count;

    for (size_t i = 0; i < count && i < most; i++) {
        buf_puts(out, "  ");
        put_refusal(out, group->members.items[count - 1 - i]);
    }
    if (count > most)
        buf_printf(out, "  and %zu more like these, which \"agbpf why --json\" lists\n",
                   count - most);
    put_message(out, group->latest);
    put_answer(out, group->latest);
    put_way_to_allow(arena, out, group);
}
