// SPDX-License-Identifier: Apache-2.0
/* Choosing a share for each candidate that the one above it does not serve rightly. */
#include "vm/shares.h"

#include "base/file.h"
#include "base/links.h"
#include "base/text.h"
#include "policy/resolve/file_tree.h"
#include "policy/resolve/resolve.h"
#include "vm/protocol.h"
#include "vm/relaxed.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#define ANY_NAME "/agbpf-any-name"
#define MAX_COPY_BYTES (1LL << 30)

/* A share that the candidates are now within, and how the guest reaches what lies in it. */
struct enclosure {
    const char *path;
    enum share_kind kind;
    bool is_live, is_in_memory, is_hidden;
};

static struct {
    const struct sharing *sharing;
    struct arena *arena;
    const struct compiled *grants; /* with no rule that asks, since the guest does the asking */
    VEC(struct enclosure) stack;
    struct shares *shares;
} plan;

static const struct compiled *compile_grants(const struct checked_policy *checked)
{
    struct context *context = checked->inquiry.context;
    struct policy *policy = relaxed_policy(&context->arena, checked->policy, true);
    const struct floor_paths floor = floor_paths_here(&context->arena);

    vec_keep(rule, &policy->rules, rule->action != VERDICT_ASK);
    context->patterns = context->text_bytes = 0;
    return policy_compile(context, policy, &floor);
}

/* The modes are looked at only where they matter. */
static bool allows(const char *path, enum op op)
{
    const struct inquiry *inquiry = &plan.sharing->checked->inquiry;
    struct caller caller = {.uid = inquiry->caller.uid, .opens_closed_file = op == OP_READ};

    if (RULING_VERDICT(evaluate_file(&plan.grants->tables, &caller, path, false, op)) ==
        VERDICT_ALLOW)
        return true;
    return EXCHANGE(caller.opens_closed_file, false) &&
           RULING_VERDICT(evaluate_file(&plan.grants->tables, &caller, path, false, op)) ==
               VERDICT_ALLOW &&
           !is_closed_to_others(inquiry->environment, path);
}

/* A folder is allowed as a whole if a name that no pattern has would be. */
static enum share_kind kind_allowed(const char *path, bool is_folder)
{
    char probe[PATH_MAX + sizeof(ANY_NAME)];

    (void)snprintf(probe, sizeof(probe), "%s%s", path[1] ? path : "", is_folder ? ANY_NAME : "");
    return !allows(probe, OP_READ)   ? SHARE_EMPTY
           : allows(probe, OP_WRITE) ? SHARE_WRITE
                                     : SHARE_READ;
}

static bool is_read_only(const char *folder)
{
    return kind_allowed(folder, true) == SHARE_READ;
}

/* Sockets cannot be made on a share, and programs make them in these. */
static bool is_for_memory(const char *path)
{
    const struct view_entry *entry = view_entry_at(plan.sharing->view, path);

    return streq(path, "/run") ||
           (entry && entry->kind == VIEW_BIND &&
            (streq(path, "/tmp") || streq(path, "/var/tmp") ||
             streq(path, plan.sharing->checked->inquiry.environment->tmpdir)));
}

static bool is_worth_copying(const char *path, enum share_kind allowed)
{
    const struct checked_policy *checked = plan.sharing->checked;
    const u32 ruling =
        evaluate_file(&checked->compiled->tables, &checked->inquiry.caller, path, false, OP_WRITE);
    struct stat status;

    return (allowed == SHARE_WRITE ||
            (RULING_VERDICT(ruling) == VERDICT_ASK && RULING_RULE(ruling) != RULE_DEFAULT)) &&
           lstat(path, &status) == 0 && status.st_size <= MAX_COPY_BYTES &&
           access(path, R_OK | W_OK) == 0;
}

static enum share_kind kind_for(const struct candidate *candidate, const struct enclosure *above)
{
    const bool is_folder = candidate->type == DT_DIR;

    if (candidate->is_hidden)
        return SHARE_EMPTY;
    if (is_folder && candidate->is_wanted && is_for_memory(candidate->path))
        return SHARE_MEMORY;
    if (candidate->is_framed)
        return SHARE_EMPTY;

    const enum share_kind allowed = kind_allowed(candidate->path, is_folder);
    return !is_folder && allowed != SHARE_EMPTY && above->kind == SHARE_EMPTY &&
                   is_worth_copying(candidate->path, allowed)
               ? SHARE_COPY
               : allowed;
}

static void tell_guest(const char *path, const char *key, json_t *value)
{
    append_item(plan.shares->mounts, json_pack("{so so}", "path", json_lossless(path), key, value));
}

static void add_share(struct share share, struct enclosure above, bool is_hidden)
{
    const bool is_memory = share.kind == SHARE_MEMORY;

    share.covers = is_mounted_share(above.kind);
    share.is_live = !is_memory && (share.is_live || above.is_live || above.is_in_memory);
    vec_push(plan.arena, &plan.shares->list, share);
    if (share.kind == SHARE_LINK && above.is_in_memory)
        tell_guest(share.path, "link", json_lossless(share.source));
    else if (is_memory || (share.is_live && !above.is_live))
        tell_guest(share.path, is_memory ? "memory" : "live", json_true());
    if (share.is_folder)
        vec_push(plan.arena, &plan.stack,
                 (struct enclosure){share.path, share.kind, share.is_live, is_memory, is_hidden});
}

static void add_link(const struct candidate *candidate, struct enclosure above)
{
    auto_free char *target = candidate->is_wanted && !is_mounted_share(above.kind)
                                 ? read_link_at(AT_FDCWD, candidate->path)
                                 : NULL;

    if (target)
        add_share((struct share){candidate->path, arena_printf(plan.arena, "%s", target),
                                 .kind = SHARE_LINK},
                  above, false);
}

/* The guest has its own. */
static bool is_of_kernel(const char *path)
{
    return is_within(path, "/proc") || is_within(path, "/sys") || is_within(path, "/dev") ||
           is_within(path, GUEST_TRUST_FOLDER);
}

static void consider(const struct candidate *candidate, struct enclosure above)
{
    const bool is_folder = candidate->type == DT_DIR;

    if (above.is_hidden || is_of_kernel(candidate->path))
        return;
    if (candidate->type == DT_LNK)
        return add_link(candidate, above);
    if (!is_folder && candidate->type != DT_REG)
        return;

    const enum share_kind kind = kind_for(candidate, &above);
    const bool is_live = kind == SHARE_WRITE || (kind == SHARE_READ && candidate->is_live);
    const bool is_needed =
        kind == SHARE_EMPTY
            ? is_mounted_share(above.kind) || candidate->is_wanted || candidate->is_hidden
            : kind != above.kind || (is_live && !above.is_live) || kind == SHARE_MEMORY;

    if (is_needed)
        add_share((struct share){candidate->path, .kind = kind, .is_folder = is_folder,
                                 .is_live = is_live},
                  above, candidate->is_hidden);
}

int plan_shares(const struct sharing *sharing, struct shares *ret, struct error *error)
{
    struct context *context = sharing->checked->inquiry.context;

    memset(&plan, 0, sizeof(plan));
    plan.sharing = sharing;
    plan.arena = &context->arena;
    plan.grants = compile_grants(sharing->checked);
    plan.shares = ret;
    ret->mounts = json_array();

    const candidates all = plan.grants ? find_candidates(sharing, is_read_only) : (candidates){};
    const struct diagnostic *problem = first_error(context);

    if (problem)
        return fail(error, -EINVAL, "%s: %s", problem->at.file, problem->message);
    vec_push(plan.arena, &plan.stack, (struct enclosure){.path = "/"});
    for (size_t i = 1; i < all.count; i++) {
        while (!is_within(all.items[i].path, plan.stack.items[plan.stack.count - 1].path))
            plan.stack.count--;
        consider(&all.items[i], plan.stack.items[plan.stack.count - 1]);
    }
    add_share((struct share){GUEST_TRUST_FOLDER, sharing->trust, SHARE_READ, .is_folder = true},
              (struct enclosure){.is_in_memory = true}, false);
    qsort(ret->list.items, ret->list.count, sizeof(struct share), compare_by_path);
    return ret->list.count > MAX_SHARES ? fail(error, -E2BIG,
                                               "over the limit of %d files and folders to share "
                                               "with a VM, or to hide from it, one by one",
                                               MAX_SHARES)
                                        : 0;
}
