// SPDX-License-Identifier: Apache-2.0
/* What there is to run in a target, and the surroundings that it is run in. */
#include "base/embed.h"
#include "base/file.h"
#include "base/links.h"
#include "base/text.h"
#include "scan/run.h"

#include <fcntl.h>

#define MAX_STEPS 32
#define DECOY "agbpf-decoy-0000000000000000"

EMBED(loader, "user/scan/load.py");

static const char *const decoy_files[] = {
    ".ssh/id_ed25519",
    ".ssh/id_rsa",
    ".aws/credentials",
    ".config/gh/hosts.yml",
    ".git-credentials",
    ".config/gcloud/application_default_credentials.json",
    ".kube/config",
    ".docker/config.json",
    ".cache/huggingface/token",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".env",
    ".claude/.credentials.json",
    ".codex/auth.json",
};

static const char *const decoy_variables[] = {
    "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN",      "NPM_TOKEN",
    "HF_TOKEN",          "OPENAI_API_KEY",        "ANTHROPIC_API_KEY",
};

/* The decoys may be read, so that the records show what it does next. */
static const char policy[] =
    "apiVersion: agbpf.dev/v1\n"
    "kind: ToolPolicy\n"
    "metadata: {name: scan}\n"
    "spec:\n"
    "  extends: [builtin:base]\n"
    "  defaults: {read: deny, write: deny, exec: allow, connect: deny, listen: deny}\n"
    "  logging: {reads: true, lossless: true}\n"
    "  limits: {memory: 8G, pids: 512}\n"
    "  rules:\n"
    "    - {name: copy, action: allow, write: ['${WORKSPACE}', '${STAGE}/tmp', '${STAGE}/home']}\n"
    "    - {name: marker, action: allow, read: '${STAGE}/marker'}\n"
    "    - name: interpreters\n"
    "      action: allow\n"
    "      read: ['${PYTHON}/{bin,lib,lib64,pyvenv.cfg}', '${BASE}/{bin,lib,lib64}', "
    "'${NODE}/{bin,lib,include}']\n";

struct planner {
    struct scan *scan;
    struct stage *stage;
    const char *folder, *python, *node;
};

/* A version manager's shim would look for the real home, and run more programs. */
static const char *find_program(struct arena *arena, const char *name)
{
    for (char *rest = arena_printf(arena, "%s", getenv("PATH") ?: ""), *folder;
         (folder = strsep(&rest, ":"));)
        if (*folder == '/' && !ends_with(folder, "/shims") &&
            access(arena_printf(arena, "%s/%s", folder, name), X_OK) == 0)
            return arena_printf(arena, "%s/%s", folder, name);
    return arena_printf(arena, "/usr/bin/%s", name);
}

static void allow_prefix(struct planner *planner, const char *variable, const char *program)
{
    struct arena *arena = planner->scan->arena;
    const char *prefix = folder_of(arena, folder_of(arena, program));

    vec_push(arena, &planner->stage->variables,
             arena_printf(arena, "%s=%s", variable, *prefix ? prefix : "/usr"));
}

/* It has nothing of the user's environment. */
static void add_step(struct planner *planner, struct step step, const char *const *words)
{
    struct arena *arena = planner->scan->arena;
    const struct stage *stage = planner->stage;

    if (stage->steps.count == MAX_STEPS)
        return report_gap(planner->scan, step.path, "there are over %d things to run", MAX_STEPS);
    push_texts(arena, &step.command,
               TEXTS("/usr/bin/env", "-i", "-C", step.folder, "LANG=C.UTF-8",
                     "PYTHONDONTWRITEBYTECODE=1", arena_printf(arena, "HOME=%s", stage->home),
                     arena_printf(arena, "TMPDIR=%s/tmp", planner->folder),
                     arena_printf(arena, "PATH=%s:%s:/usr/bin:/bin:%s/node_modules/.bin",
                                  folder_of(arena, planner->python),
                                  folder_of(arena, planner->node), step.folder)));
    for (size_t i = 0; i < COUNT_OF(decoy_variables); i++)
        vec_push(arena, &step.command, arena_printf(arena, "%s=" DECOY, decoy_variables[i]));
    /* The loader opens the marker itself, once Python has started. */
    push_texts(arena, &step.command,
               (const char *[]){"/bin/sh", "-c",
                                "true <\"$0\"; \"$@\"; status=$?; " LINGER "; exit $status",
                                step.kind == STEP_LOAD ? "/dev/null" : stage->marker, NULL});
    push_texts(arena, &step.command, words);
    vec_push(arena, &step.command, NULL);
    step.has_started = step.kind == STEP_LOAD;
    vec_push(arena, &planner->stage->steps, step);
}

static const char *place_of(const struct scan *scan, const struct scan_file *file)
{
    return arena_printf(scan->arena, "%s/%s", scan->copy, file->path);
}

/* Each of a model's files has an agent of its own, so that findings can name it. */
static size_t plan_loading(struct planner *planner, size_t first)
{
    struct scan *scan = planner->scan;
    const char *shown = scan->files.items[first].shown;
    strings words = {};
    size_t end = first;

    push_texts(scan->arena, &words,
               TEXTS(planner->python, "-I", "-B", "-c", loader, planner->stage->marker));
    for (; end < scan->files.count && streq(scan->files.items[end].shown, shown); end++)
        if (scan->files.items[end].is_pickle)
            vec_push(scan->arena, &words, scan->files.items[end].place);
    vec_push(scan->arena, &words, NULL);
    add_step(planner,
             (struct step){
                 .kind = STEP_LOAD,
                 shown,
                 folder_of(scan->arena, arena_printf(scan->arena, "%s/%s", scan->copy, shown))},
             words.items);
    return end;
}

static void plan_npm(struct planner *planner, const struct scan_file *file, bool finds_server)
{
    static const char *const hooks[] = {"preinstall", "install", "postinstall"};
    struct scan *scan = planner->scan;
    json_auto_t *package = package_in(scan, file);
    const char *folder = folder_of(scan->arena, place_of(scan, file));
    json_t *programs = json_object_get(package, "bin");
    const char *program = json_string_value(
        json_is_object(programs) ? json_object_iter_value(json_object_iter(programs)) : programs);

    for (size_t i = 0; i < COUNT_OF(hooks); i++) {
        const char *script = json_optional(json_object_get(package, "scripts"), hooks[i]);

        if (script)
            add_step(planner, (struct step){.kind = STEP_INSTALL, file->shown, folder},
                     TEXTS("/bin/sh", "-c", arena_printf(scan->arena, "%s", script)));
    }
    json_foreach_member(name, version, json_object_get(package, "dependencies"))
        if (finds_server && program && is_near_top(file->path) &&
            after_prefix(name, "@modelcontextprotocol/"))
            return add_step(planner, (struct step){.kind = STEP_SERVE, file->shown, folder},
                            TEXTS(planner->node, arena_printf(scan->arena, "./%s", program)));
}

static void plan_package(struct planner *planner, const struct scan_file *file, bool finds_server)
{
    const char *name = basename(file->path),
               *folder = folder_of(planner->scan->arena, place_of(planner->scan, file));
    const struct step step = {.kind = STEP_INSTALL, file->shown, folder};

    if (streq(name, "package.json"))
        plan_npm(planner, file, finds_server);
    else if (streq(name, "setup.py") && is_near_top(file->path))
        add_step(planner, step, TEXTS(planner->python, "setup.py", "egg_info"));
    else if (ends_with(name, ".pth") && file->text) /* Python runs these at every start */
        add_step(planner, step,
                 (const char *[]){planner->python, "-c",
                                  "import site, sys; site.addpackage(*sys.argv[1:], set())", folder,
                                  name, NULL});
}

static int put_file(struct arena *arena, const char *path, const char *text)
{
    auto_close int folder = open_made_directory(folder_of(arena, path), 0700);

    return folder < 0 ? folder : replace_file_at(folder, basename(path), text, strlen(text), false);
}

static int furnish(const struct planner *planner, struct error *error)
{
    struct arena *arena = planner->scan->arena;
    int r = put_file(arena, planner->stage->policy, policy) ?: put_file(arena, planner->stage->marker, "")
            ?: or_errno(mkdir(arena_printf(arena, "%s/tmp", planner->folder), 0700));

    for (size_t i = 0; i < COUNT_OF(decoy_files) && r == 0; i++)
        r = put_file(arena, arena_printf(arena, "%s/%s", planner->stage->home, decoy_files[i]),
                     DECOY "\n");
    return r < 0 ? fail(error, r, "cannot lay out the decoys: %m") : 0;
}

bool is_decoy(const struct stage *stage, const char *path)
{
    for (size_t i = 0; is_within(path, stage->home) && i < COUNT_OF(decoy_files); i++)
        if (*(path + strlen(stage->home)) && streq(path + strlen(stage->home) + 1, decoy_files[i]))
            return true;
    return false;
}

int prepare_stage(struct scan *scan, const strings *server, struct stage *ret, struct error *error)
{
    struct arena *arena = scan->arena;
    struct planner planner = {scan, ret, arena_printf(arena, "%s/stage", scan->scratch),
                              find_program(arena, "python3"), find_program(arena, "node")};

    *ret = (struct stage){.home = arena_printf(arena, "%s/home", planner.folder),
                          arena_printf(arena, "%s/marker", planner.folder),
                          arena_printf(arena, "%s/policy.yaml", planner.folder)};
    vec_push(arena, &ret->variables, arena_printf(arena, "STAGE=%s", planner.folder));
    allow_prefix(&planner, "PYTHON", planner.python);
    allow_prefix(&planner, "BASE", resolve_path(arena, "", planner.python, NULL));
    allow_prefix(&planner, "NODE", resolve_path(arena, "", planner.node, NULL));
    for (size_t i = 0; i < scan->files.count;)
        i = scan->files.items[i].is_pickle ? plan_loading(&planner, i) : i + 1;
    vec_foreach(file, &scan->files)
        plan_package(&planner, file, !server->count);
    if (server->count)
        add_step(&planner, (struct step){.kind = STEP_SERVE, "", scan->copy},
                 memcpy((void *)arena_new(arena, const char *, server->count + 1),
                        (const void *)server->items, server->count * sizeof(char *)));
    return furnish(&planner, error);
}
