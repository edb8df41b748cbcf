// SPDX-License-Identifier: Apache-2.0
#include "base/text.h"
#include "cli/sources.h"
#include "cli/verbs.h"
#include "cli/vm.h"
#include "daemon/daemon.h"
#include "models/store.h"
#include "policy/resolve/providers.h"

#include <fcntl.h>

static void print_help(FILE *file, const char *prefix)
{
    (void)fprintf(
        file,
        "agbpf confines AI agents from inside the kernel.\n\nUsage: agbpf COMMAND [OPTION]...\n\n");
    for (size_t i = 0; verbs[i].name; i++)
        if (verbs[i].summary && after_prefix(verbs[i].name, prefix))
            (void)fprintf(file, "  %-17s%s\n", verbs[i].name, verbs[i].summary);
    (void)fprintf(file, "\n\"agbpf COMMAND --help\" lists a command's options.\n");
}

static int run_verb(const struct verb *verb, int argc, char **argv, struct arena *arena)
{
    struct options options = {.arena = arena};
    struct error error;

    if (parse_options(verb, argc, argv, &options, &error) < 0)
        return usage_error("%s; see \"agbpf %s --help\"", error.text, verb->name);
    if (verb_takes(verb, OPT_VM) && verb->main != do_run && choose_vm(&options, &error) < 0)
        return exit_status(-EINVAL, &error);
    if (verb->summary)
        use_sources(&options);
    if (!options.values[OPT_HELP])
        return verb->main(&options);
    print_verb_help(verb);
    return 0;
}

static bool asks_for_help(const char *word)
{
    return streq(word, "--help") || streq(word, "-h") || streq(word, "help");
}

static int dispatch(int argc, char **argv)
{
    auto_arena struct arena arena = {};
    const char *first = argv[1], *second = argc > 2 ? argv[2] : "";
    const char *both = arena_printf(&arena, "%s %s", first, second);
    strings names = {};
    const bool is_group = streq(first, "policy") || streq(first, "log") || streq(first, "config") ||
                          streq(first, "artifact") || streq(first, "model") || streq(first, "vm") ||
                          streq(both, "mcp accept") || streq(both, "scan install") ||
                          streq(both, "allow list") || streq(both, "allow remove");

    for (size_t i = 0; verbs[i].name; i++) {
        vec_push(&arena, &names, verbs[i].name);
        if (streq(verbs[i].name, is_group ? both : first))
            return run_verb(&verbs[i], argc - 1 - is_group, argv + 1 + is_group, &arena);
    }
    for (const struct job *const *job = jobs; *job; job++)
        if (streq((*job)->verb, first))
            return job_main(*job);
    if (streq(first, "--version") || streq(first, "version"))
        return puts("agbpf " AGBPF_VERSION) < 0;
    if (asks_for_help(first) || (is_group && (asks_for_help(second) || !*second))) {
        const bool asked = !is_group || *second;

        print_help(asked ? stdout : stderr, is_group ? first : "");
        return asked ? 0 : EXIT_USAGE;
    }

    vec_push(&arena, &names, NULL);

    const char *given = is_group ? both : first, *close = closest_word(given, names.items);
    say("there is no command \"%s\"; %s \"agbpf %s\"%s", given, close ? "did you mean" : "see",
        close ?: "--help", close ? "?" : "");
    return EXIT_USAGE;
}

/* Otherwise a socket or the log could become stderr. A command that we run finds them closed. */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDWR | O_CLOEXEC);
}

static bool has_model(const char *kind, const struct environment *environment)
{
    auto_arena struct arena arena = {};
    auto_model_store struct model_store store = {};

    /* Nobody would start it for a pod, and root's keeper has only the host's models. */
    return !*environment->root && !environment->is_anyones && !environment->is_server &&
           model_store_find(&arena, environment->is_viewless ? NULL : environment->home, kind,
                            &store, &(struct error){}) == 0;
}

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
    has_detector_model = has_model;
    if (argc < 2) {
        print_help(stderr, "");
        return EXIT_USAGE;
    }

    const int status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("cannot write the output: %s", strerror(errno));
    return EXIT_UNABLE;
}
