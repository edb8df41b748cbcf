// SPDX-License-Identifier: Apache-2.0
/* What `run` does for its agent's gateway. */
#include "cli/run.h"

#include "base/file.h"
#include "base/links.h"
#include "base/proc.h"
#include "keeper/keeper.h"
#include "keeper/logins.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

/* The agent may have put anything there, since the folder is its own. */
static json_t *read_own_copy(int folder, const char *name)
{
    auto_close int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    auto_buf struct buf text = {};

    return fd < 0 || read_fd(fd, MAX_LOGIN_BYTES, &text) < 0 ? NULL
                                                             : json_loads(buf_text(&text), 0, NULL);
}

static int write_copy(const struct run *run, const char *path, enum login login,
                      struct error *error)
{
    auto_close int folder = open_made_directory(folder_of(run->options->arena, path), 0700);
    json_auto_t *own = folder >= 0 ? read_own_copy(folder, basename(path)) : NULL,
                *copy = login_for_agent(run->checked.policy, login, run->environment.home, own);
    const int r = folder < 0 ? folder : or_errno(flock(folder, LOCK_EX)) ?: replace_json_at(folder, basename(path), copy, false);

    return r < 0 ? fail(error, r, "cannot write the agent's copy of its login, %s: %m", path) : 0;
}

static const char *in_home(const struct run *run, const char *name)
{
    struct arena *arena = run->options->arena;

    return resolve_path(arena, "", arena_printf(arena, "%s/%s", run->environment.home, name), NULL);
}

/* The agent is led to TARGET in place of the login's file. */
static int divert(struct run *run, enum login login, const char *target, struct error *error)
{
    struct arena *arena = run->options->arena;
    struct private_view *view = &run->launch.view;
    const char *link = arena_printf(arena, "%s/%s.link", view->copies, login_names[login]);
    auto_close int folder = open_made_directory(view->copies, 0700);

    if (symlink(target, link) < 0 && errno != EEXIST)
        return fail(error, negative_errno(), "cannot make %s: %m", link);
    vec_push(arena, &view->entries,
             (struct view_entry){VIEW_LINK, in_home(run, login_file(login)), link});
    return 0;
}

static int give_fixed_copy(struct run *run, enum login login, struct error *error)
{
    const char *copy = arena_printf(run->options->arena, "%s/%s-login.json",
                                    run->launch.view.copies, login_names[login]);

    return write_copy(run, copy, login, error) ?: divert(run, login, copy, error);
}

/* Claude Code writes to these. It can be told where its login is, and keeps those of MCP servers
 * there too. */
static int give_own_copy(struct run *run, enum login login, struct error *error)
{
    struct arena *arena = run->options->arena;
    const char *folder = in_home(run, ".claude/agbpf"), *name = basename(login_file(login));
    const struct view_entry *private = view_entry_at(&run->launch.view, folder);

    if (!private || private->kind != VIEW_BIND)
        return fail(error, -EPERM, "%s cannot be made the agent's own, for its copy of the login",
                    folder);

    const int r =
        write_copy(run, arena_printf(arena, "%s/%s", private->source, name), login, error);
    if (login == LOGIN_CLAUDE_KEY)
        return r ?: divert(run, login, arena_printf(arena, "%s/%s", folder, name), error);
    vec_push(arena, &run->launch.added,
             arena_printf(arena, "CLAUDE_SECURESTORAGE_CONFIG_DIR=%s", folder));
    return r;
}

int give_login_copies(struct run *run, struct error *error)
{
    int r = 0;

    /* Those that share a file share its copy. */
    for (enum login login = 0; r == 0 && login_names[login]; login++) {
        if (!lends_login(run->checked.policy, login) ||
            view_entry_at(&run->launch.view, in_home(run, login_file(login))))
            continue;
        if (!run->launch.view.copies)
            return fail(error, -EPERM, "the agent has no private folder for its copy of the login");
        r = (login == LOGIN_CLAUDE || login == LOGIN_CLAUDE_KEY ? give_own_copy : give_fixed_copy)(
            run, login, error);
    }
    return r;
}

/* It is nobody's child, so that `run` has only the command to wait for. */
static _Noreturn void become_keeper(const struct run *run, int door)
{
    if (fork() != 0)
        _exit(0);
    if (become_account(&run->launch.account) < 0 || chdir("/") < 0 ||
        place_descriptors((int[]){-EBADF, -EBADF, STDERR_FILENO, door}, 4) < 0)
        _exit(EXIT_UNABLE);
    keep_credentials(run->checked.policy, run->environment.home, STDERR_FILENO + 1);
    _exit(0);
}

int start_keeper(struct run *run, struct error *error)
{
    int ends[2] = {-EBADF, -EBADF};
    const pid_t child = make_door(ends) ?: or_errno(fork());
    auto_close int theirs = ends[1];

    if (child == 0)
        become_keeper(run, theirs);
    run->door = ends[0];
    return child < 0 || wait_for_child(child)
               ? fail(error, -EAGAIN, "cannot start the keeper of the agent's credentials")
               : 0;
}

int open_gateway(struct run *run, json_t **ret, struct error *error)
{
    auto_connection struct connection connection = NO_CONNECTION;
    auto_buf struct buf line = {};
    int r = connect_to(&connection, CONTROL_SOCKET, error);

    put_new_json_line(&line, json_pack("{ss ss}", "do", "gateway", "name", run->launch.agent));
    if (r == 0 && (r = send_descriptors(connection.fd, buf_text(&line), &run->door, 1, 0)) < 0)
        return fail(error, r, "cannot ask the daemon for a gateway: %m");
    connection.awaits_reply = true;
    return r ?: receive_message(&connection, ret, error);
}

/* The real value of a variable is withheld, even where its placeholder goes into another. */
static void take_variables(struct run *run, const json_t *variables)
{
    struct arena *arena = run->options->arena;

    vec_foreach(credential, &run->checked.policy->credentials)
        if (credential->source == FROM_VARIABLE)
            vec_push(arena, &run->launch.withheld, credential->from.items[0]);
    json_foreach_item(variable, variables)
        vec_push(arena, &run->launch.added,
                 arena_printf(arena, "%s", json_string_value(variable) ?: ""));
}

int start_gateway(struct run *run, struct error *error)
{
    json_auto_t *reply = NULL;
    const int r =
        (run->door < 0 ? start_keeper(run, error) : 0) ?: open_gateway(run, &reply, error);

    if (r == 0)
        take_variables(run, json_object_get(reply, "variables"));
    return r;
}
