// SPDX-License-Identifier: Apache-2.0
#include "cli/consent.h"

#include "base/gitconfig.h"
#include "base/text.h"
#include "base/time.h"
#include "base/url.h"
#include "policy/check/fix.h"
#include "policy/resolve/file_tree.h"
#include "policy/resolve/repositories.h"

#include <strings.h>

#define CONSENT_NS (60 * NSEC_PER_SEC)

struct exploration {
    struct arena *arena;
    const struct run *run;
    const struct environment *environment;
    json_t *call, *follows;
};

static const json_t *argv_of_process(const json_t *call)
{
    return json_at(call, "process.argv");
}

static const char *read_of_repository(const struct exploration *work, const char *folder,
                                      const char *name)
{
    return read_settings_file(work->arena, work->environment,
                              arena_printf(work->arena, "%s/%s", folder, name))
               ?: "";
}

static const char *current_branch(const struct exploration *work)
{
    const char *head =
                   read_of_repository(work, own_git_dir(work->arena, work->environment), "HEAD"),
               *name = after_prefix(head, "ref: refs/heads/");

    return name ? arena_copy(work->arena, name, strcspn(name, "\r\n")) : NULL;
}

static const char *git_value(const git_settings *settings, const char *section,
                             const char *subsection, const char *key)
{
    const char *value = NULL;

    vec_foreach(setting, settings)
        if (streq(setting->section, section) && streq(setting->key, key) &&
            streq(setting->subsection ?: "", subsection ?: ""))
            value = setting->value;
    return value;
}

/* A wrong guess costs one more question, since the kernel sees where the push really goes. */
static const char *url_of_push(const struct exploration *work, const char *branch)
{
    const json_t *argv = json_object_get(work->call, "argv");
    const char *remote = NULL;
    git_settings settings = {};

    if (!streq(basename(json_string_value(json_array_get(argv, 0)) ?: ""), "git") ||
        !streq(json_string_value(json_array_get(argv, 1)) ?: "", "push"))
        return NULL;
    for (size_t i = json_array_size(argv); i-- > 2;)
        if ((json_string_value(json_array_get(argv, i)) ?: "-")[0] != '-')
            remote = json_string_value(json_array_get(argv, i));
    (void)parse_git_settings(
        work->arena,
        read_of_repository(work, git_common_dir(work->arena, work->environment), "config"),
        &settings);
    remote = remote ?: git_value(&settings, "branch", branch, "remote") ?: "origin";
    return git_value(&settings, "remote", remote, "pushurl") ?: git_value(&settings, "remote", remote, "url") ?: remote;
}

static void follow_to_host(const struct exploration *work, const char *host, u64 port, bool signs)
{
    set_member(work->follows, "host", json_string(host));
    set_count(work->follows, "port", port);
    set_member(work->follows, "signs", json_boolean(signs && work->environment->ssh_agent));
}

/* The outermost folder on the way to PATH that a rule with `offer` covers, or NULL. */
static const char *offered_folder(const struct exploration *work, const char *path, enum op op)
{
    for (const char *end = path; *end;) {
        const char *folder = arena_copy(work->arena, path, (end = strchrnul(end + 1, '/')) - path);
        const file_rules rules =
            covering_file_rules(work->arena, work->run->checked.compiled, folder, true, op);

        vec_foreach(rule, &rules)
            if ((*rule)->offers)
                return is_broad_folder(folder) || is_within(work->environment->home, folder)
                           ? NULL
                           : folder;
    }
    return NULL;
}

static void explore_push(const struct exploration *work, const char *url)
{
    const char *path = after_prefix(url, "file://") ?: url;
    struct url_place place;

    if (parse_url_place(url, &place)) {
        follow_to_host(work, place.host, place.port, place.is_ssh);
    } else if (*path == '/' || *path == '.') {
        path = resolve_path(work->arena, "",
                            arena_printf(work->arena, "%s/%s",
                                         *path == '/' ? "" : work->environment->workspace, path),
                            NULL);
        if ((path = offered_folder(work, path, OP_WRITE)))
            set_member(work->follows, "folder", json_lossless(path));
    }
}

static void put_sequel(struct buf *out, const json_t *call, const json_t *follows)
{
    const char *host = json_optional(follows, "host"), *offered = json_optional(call, "offered");

    if (offered || json_optional(follows, "folder"))
        buf_printf(out, "the agent may %s all of %s until it ends",
                   streq(json_text(call, "op"), "read") ? "read" : "change",
                   offered ?: json_text(follows, "folder"));
    else if (host && json_count(follows, "port"))
        buf_printf(out, "it may connect to %s:%llu", host, json_count(follows, "port"));
    else if (host)
        buf_printf(out, "it may connect to %s", host);
    if (json_flag(follows, "signs"))
        buf_puts(out, ", and sign with the keys in your ssh-agent");
}

enum op op_of_offer(const json_t *call)
{
    return streq(json_text(call, "op"), "read") ? OP_READ : OP_WRITE;
}

void explore_call(const struct run *run, json_t *call)
{
    auto_arena struct arena arena = {};
    const struct exploration work = {&arena, run, &run->environment, call, json_object()};
    const char *op = json_text(call, "op"), *target = json_text(call, "target"),
               *branch = current_branch(&work),
               *here = enclosing_work_tree(&arena, work.environment, json_text(call, "folder"));
    const bool is_here = here && streq(here, work.environment->workspace);
    const char *url = is_here ? url_of_push(&work, branch) : NULL, *colon = strrchr(target, ':');
    auto_buf struct buf sequel = {};

    if (url)
        explore_push(&work, url);
    else if (streq(op, "resolve"))
        follow_to_host(&work, target, 0, is_ssh(argv_of_process(call)));
    else if (streq(op, "connect") && is_ssh(argv_of_process(call)) &&
             !after_prefix(target, "unix:") && colon)
        follow_to_host(&work, arena_copy(&arena, target, colon - target),
                       strtoul(colon + 1, NULL, 10), true);

    const char *folder =
        json_flag(call, "offer") && json_flag(call, "liftable") && run->project.may_save
            ? offered_folder(&work, from_lossless(&arena, target), op_of_offer(call))
            : NULL;
    if (folder)
        set_member(call, "offered", json_lossless(folder));
    if (branch && is_here)
        set_member(call, "branch", json_lossless(branch));
    put_sequel(&sequel, call, work.follows);
    set_member(call, "also", json_string(buf_text(&sequel)));
    set_member(call, "follows", work.follows);
}

void consent_to(struct run *run, const json_t *call, enum reach_of_answer reach)
{
    json_t *consent = json_deep_copy(call);

    set_member(consent, "reach", json_integer(reach));
    set_count(consent, "until", boot_ns() + CONSENT_NS);
    append_item(run->consents, consent);
}

static bool descends_from(const json_t *call, const json_t *earlier)
{
    const u64 pid = json_count(json_object_get(earlier, "process"), "pid");

    json_foreach_item(ancestor, json_object_get(call, "ancestry"))
        if (json_count(ancestor, "pid") == pid)
            return true;
    return json_count(json_object_get(call, "process"), "pid") == pid;
}

static bool is_connection_to(const json_t *follows, const char *target)
{
    const char *host = json_text(follows, "host"), *colon = strrchr(target, ':');

    return colon && (size_t)(colon - target) == strlen(host) &&
           strncasecmp(target, host, strlen(host)) == 0 &&
           (!json_count(follows, "port") ||
            json_count(follows, "port") == strtoul(colon + 1, NULL, 10));
}

static bool follows_from(const json_t *call, const json_t *follows)
{
    const char *op = json_text(call, "op"), *target = json_text(call, "target"),
               *socket = after_prefix(target, "unix:");

    if (json_optional(follows, "folder"))
        return streq(json_text(call, "offered"), json_text(follows, "folder"));
    /* A rule that asks about something is meant to. */
    if (!json_optional(follows, "host") || !streq(json_text(call, "rule"), "default"))
        return false;
    if (streq(op, "resolve"))
        return strcasecmp(target, json_text(follows, "host")) == 0;
    if (socket)
        return json_flag(follows, "signs") && streq(socket, json_text(call, "ssh_agent"));
    return streq(op, "connect") && is_connection_to(follows, target);
}

json_t *find_consent(struct run *run, const json_t *call)
{
    while (json_array_size(run->consents) &&
           json_count(json_array_get(run->consents, 0), "until") < boot_ns())
        (void)json_array_remove(run->consents, 0);
    json_foreach_item(consent, run->consents)
        if (descends_from(call, consent) && follows_from(call, json_object_get(consent, "follows")))
            return consent;
    return NULL;
}
