// SPDX-License-Identifier: Apache-2.0
#include "import/needs.h"

#include "import/command.h"
#include "policy/lang/words.h"

#define ANYWHERE "./**/"
#define STATE "the agent's own state"
#define PACKAGES "the project's packages"
#define SYSTEM "the system's files"
#define MODEL "the agent's model"
#define ITSELF "the agent itself"

struct known {
    const char *agent; /* NULL for each */
    enum op op;
    const char *patterns;
    const char *rest; /* of the probe */
    const char *what;
    const char *if_present; /* a path, perhaps from the workspace; or NULL */
};

/* clang-format off */
static const struct known of_agents[] = {
    {"claude", OP_CONNECT, "{api.anthropic.com,platform.claude.com}", ":443", MODEL, NULL},
    {"codex", OP_CONNECT, "{api.openai.com,auth.openai.com,chatgpt.com}", ":443", MODEL, NULL},
    {"gemini", OP_CONNECT, "{generativelanguage,cloudcode-pa,oauth2}.googleapis.com", ":443", MODEL, NULL},

    {NULL, OP_EXEC, "{bash,sh}", " -lc x", "the shell", NULL},
    {NULL, OP_EXEC, "{bash,sh}", " /x", "the shell", NULL},
    {NULL, OP_EXEC, "zsh", " -lc x", "the shell", "/bin/zsh"},
    {NULL, OP_EXEC, "{env,node}", " /x", "what starts the agent, MCP servers and other scripts", NULL},
    {NULL, OP_EXEC, "id", " -u", "what the shell runs as it starts", NULL},
    {"claude", OP_EXEC, "{claude,${INSTALL_TREE}}", " -p x --dangerously-skip-permissions", ITSELF, NULL},
    {"codex", OP_EXEC, "{codex,${INSTALL_TREE}}", " exec x", ITSELF, NULL},
    {"gemini", OP_EXEC, "{gemini,${INSTALL_TREE}}", " -p x --yolo", ITSELF, NULL},
    {"codex", OP_EXEC, "{awk,sed,tr,wc,cut,getopt}", " x", "what the agent runs as it starts", NULL},

    {NULL, OP_READ, "./", "", "the workspace", NULL},
    {NULL, OP_READ, "/{usr,bin,lib,lib64,proc,sys}", "/x", SYSTEM, NULL},
    {NULL, OP_READ, "/etc/{ld.so.cache,nsswitch.conf,passwd,group,profile}", "", SYSTEM, NULL},
    {NULL, OP_READ, "/etc/{hosts,resolv.conf,localtime,ssl/certs}", "", SYSTEM, NULL},
    {NULL, OP_WRITE, "/{tmp,dev/{null,urandom,ptmx,pts,tty}}", "/x", SYSTEM, NULL},
    {NULL, OP_READ, "{~/.{local/bin,nvm,volta,npm-global},${INSTALL_TREE}}", "/x", ITSELF, NULL},
    {"claude", OP_READ, "~/.local/share/claude", "/x", ITSELF, NULL},
    {"claude", OP_WRITE, "~/.{claude,cache/claude*,local/state/claude}", "/x", STATE, NULL},
    {"claude", OP_WRITE, "~/.claude{,/.credentials}.json*", "", STATE, NULL},
    {"claude", OP_WRITE, "~/.claude/{projects,shell-snapshots,session-env}", "/x", STATE, NULL},
    {"claude", OP_READ, "{~,.}/.claude/settings{,.local}.json", "", "the agent's own settings", NULL},
};

static const struct known of_tools[] = {
    {NULL, OP_EXEC, "{python,python3,perl,ruby}", " /x", "what runs other tools' scripts", NULL},
    {NULL, OP_READ, "~/.{gitconfig,cargo/bin,rustup,pyenv,local/lib,bun,deno}", "/x", "the toolchains", NULL},
    {NULL, OP_WRITE, "~/{.npm,.cargo/{registry,git},go/pkg}", "/x", "the build caches", NULL},
    {NULL, OP_WRITE, "~/.cache/{pip,uv,go-build,pnpm,yarn}", "/x", "the build caches", NULL},
    {NULL, OP_WRITE, ANYWHERE ".git", "/index", "Git's files", NULL},
    {NULL, OP_READ, "./.git/{config,objects,refs}", "", "Git's files", NULL},
    {NULL, OP_WRITE, ANYWHERE "{node_modules,vendor,.venv,venv}", "/x", PACKAGES, NULL},
    /* Patterns for secrets and for generated files fit what packages ship. */
    {NULL, OP_READ, ANYWHERE "node_modules", "/x/secret-token-credentials.js", PACKAGES, "node_modules"},
    {NULL, OP_READ, ANYWHERE "node_modules", "/x/package.json", PACKAGES, "node_modules"},
    {NULL, OP_READ, ANYWHERE ".venv", "/x/secret-token-credentials.py", PACKAGES, ".venv"},
    {NULL, OP_READ, ANYWHERE ".venv", "/x/certifi/cacert.pem", PACKAGES, ".venv"},
    {NULL, OP_WRITE, ANYWHERE "{build,dist,target,.next,coverage,__pycache__}", "/x", "what builds write", NULL},
    {NULL, OP_WRITE, ANYWHERE "{package-lock.json,pnpm-lock.yaml,go.sum}", "", "the lock files", NULL},
    {NULL, OP_WRITE, ANYWHERE "{yarn,bun,Cargo,uv,poetry,Gemfile,composer}.lock", "", "the lock files", NULL},
};
/* clang-format on */

const char *const *programs_of(const char *agent)
{
    static const char *const claude[] = {"~/.local/share/claude/versions", "/usr/bin/claude",
                                         "**/@anthropic-ai/claude-code*", NULL};
    static const char *const codex[] = {"**/bin/codex", "**/@openai/codex*", NULL};
    static const char *const gemini[] = {"**/bin/node", NULL};

    return streq(agent, "claude") ? claude : streq(agent, "codex") ? codex : gemini;
}

static strings probe_of(struct import *import, const struct environment *environment, enum op op,
                        const char *pattern, const char *rest)
{
    auto_context struct context context = {};
    const char *name = after_prefix(pattern, ANYWHERE);
    const int size = (int)strlen(name ?: pattern) - ends_with(pattern, "*");
    const struct pattern call = {
        arena_printf(import->arena, "%s%.*s%s", name ? "./" : "", size, name ?: pattern, rest), {}};

    return literal_words(import->arena, op, substitute(&context, environment, &call));
}

static void add_needs(struct import *import, const struct environment *environment,
                      const struct known *known, bool is_for_tools, needs *list)
{
    auto_context struct context context = {};
    const strings choices = expand_braces(&context, known->patterns, (struct position){});
    const char *path = known->if_present ?: "/";

    if (!streq(known->agent ?: import->agent, import->agent) ||
        access(arena_printf(&context.arena, "%s/%s",
                            *path == '/' ? "" : import->environment->workspace, path),
               F_OK) < 0)
        return;
    vec_foreach(choice, &choices)
        vec_push(import->arena, list,
                 (struct need){known->op, arena_printf(import->arena, "%s", *choice),
                               probe_of(import, environment, known->op, *choice, known->rest),
                               known->what, is_for_tools});
}

needs needs_of(struct import *import, const struct environment *environment)
{
    needs list = {};

    for (size_t i = 0; import->agent && i < COUNT_OF(of_agents); i++)
        add_needs(import, environment, &of_agents[i], false, &list);
    for (size_t i = 0; import->agent && i < COUNT_OF(of_tools); i++)
        add_needs(import, environment, &of_tools[i], true, &list);
    return list;
}

static bool refuses(const struct checked_policy *policy, const struct need *need)
{
    struct finding finding;

    return !explain(&policy->inquiry, need->op, &need->probe, &finding) &&
           RULING_VERDICT(finding.ruling) != VERDICT_ALLOW &&
           ruling_rule(policy->compiled, finding.ruling);
}

bool refuses_any(const struct checked_policy *policy, const needs *list)
{
    vec_foreach(need, list)
        if (refuses(policy, need))
            return true;
    return false;
}

/* A script that is asked about costs one answer, while a build would ask for each of its files. */
static bool concerns(const struct need *need, const struct item *item)
{
    return kind_of(need->op) == kind_of(item->op) &&
           !(need->is_for_tools && (item->entry.is_sweeping ||
                                    (item->op == OP_EXEC && item->entry.action == VERDICT_ASK)));
}

/* A probe is at the top of the workspace, so a folder that is deeper goes by its name. */
static bool names_its_folder(const char *pattern, const struct need *need)
{
    const char *name = after_prefix(need->pattern, ANYWHERE);

    return name && after_prefix(pattern, "./") && streq(strrchr(pattern, '/') + 1, name);
}

/* Would the exception leave nothing of the pattern? */
static bool is_all_of(struct arena *arena, const char *pattern, const struct need *need)
{
    const size_t size = strlen(need->pattern) - ends_with(need->pattern, "*");

    if (need->op == OP_EXEC)
        pattern = first_word(arena, pattern);
    return strncmp(pattern, need->pattern, size) == 0 && strchr(":", pattern[size]);
}

static bool is_spared(const struct item *item, const struct need *need)
{
    vec_foreach(exception, &item->except) {
        const char *rest = after_prefix(need->pattern, *exception);

        if (rest && strchr("/", *rest))
            return true;
    }
    return false;
}

static void keep_the_rest(struct item *item, const struct checked_policy *policy,
                          const struct need *need)
{
    struct arena *arena = item->entry.import->arena;

    vec_keep(pattern, &item->patterns,
             !(policy ? is_all_of(arena, *pattern, need) : names_its_folder(*pattern, need)));
    if ((item->is_dropped = !item->patterns.count))
        leave_out(&item->entry, arena_printf(arena, "it would take away %s", need->what));
}

void spare_needs(struct item *item, const struct checked_policy *policy, const needs *list)
{
    auto_buf struct buf spared = {};

    vec_foreach(need, list) {
        if (item->is_dropped || item->entry.action == VERDICT_ALLOW || !concerns(need, item) ||
            (policy && (is_spared(item, need) || !refuses(policy, need))))
            continue;
        keep_the_rest(item, policy, need);
        if (!policy)
            continue;
        vec_push(item->entry.import->arena, &item->except, need->pattern);
        buf_printf(&spared, "%s %s",
                   spared.size ? "," : "the agent or its tools need what it now leaves out:",
                   need->pattern);
    }
    if (spared.size && !item->is_dropped)
        weaken(&item->entry, buf_text(&spared));
}
