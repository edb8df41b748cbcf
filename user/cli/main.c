// SPDX-License-Identifier: Apache-2.0
#include "base/text.h"
#include "cli/verbs.h"
#include "policy/helper.h"

#include <fcntl.h>
#include <limits.h>

#define RESOLVES (TAKES(OPT_WORKSPACE) | TAKES(OPT_SET))
#define CONFINES \
    (RESOLVES | TAKES(OPT_POLICY) | TAKES(OPT_NAME) | TAKES(OPT_AUDIT) | TAKES(OPT_NO_ASK))
#define INSPECTS (RESOLVES | TAKES(OPT_POLICY) | TAKES(OPT_USER) | TAKES(OPT_JSON))
#define FILTERS \
    (TAKES(OPT_AGENT) | TAKES(OPT_OP) | TAKES(OPT_VERDICT) | TAKES(OPT_SINCE) | TAKES(OPT_JSON))

static int do_compile_helper(const struct options *options)
{
    return run_compile_helper();
}

static const struct verb verbs[] = {
    {"run", do_run, "-- CMD...", 1, INT_MAX,
     CONFINES | TAKES(OPT_USER) | TAKES(OPT_ALLOW_NEW_PRIVS), "Run a command as a new agent"},
    {"attach", do_attach, "", 0, 0,
     CONFINES | TAKES(OPT_CGROUP) | TAKES(OPT_CONTAINERS) | TAKES(OPT_JSON),
     "Confine a cgroup, or replace its policy"},
    {"detach", do_detach, "NAME", 1, 1, 0, "Release one agent"},
    {"unload", do_unload, "", 0, 0, 0, "Release every agent and remove agbpf from the kernel"},
    {"status", do_status, "", 0, 0, TAKES(OPT_JSON), "Show what is enforced"},
    {"doctor", do_doctor, "", 0, 0, TAKES(OPT_JSON), "Check whether this host can enforce"},
    {"tail", do_tail, "", 0, 0, FILTERS | TAKES(OPT_ALL), "Follow events as they happen"},
    {"approvals", do_approvals, "", 0, 0, TAKES(OPT_WATCH) | TAKES(OPT_JSON),
     "List the calls that wait for an answer"},
    {"approve", do_approve, "ID", 1, 1, TAKES(OPT_FOR), "Let a waiting call complete"},
    {"deny", do_deny, "ID", 1, 1, 0, "Make a waiting call fail"},
    {"explain", do_explain, "OP TARGET...", 2, INT_MAX, INSPECTS | TAKES(OPT_PROGRAM),
     "Give the verdict on a would-be operation"},
    {"why", do_why, "", 0, 0, TAKES(OPT_AGENT) | TAKES(OPT_ALL) | TAKES(OPT_JSON),
     "Show the latest refusals, with their fixes"},
    {"policy check", do_policy_check, "[P]...", 0, INT_MAX, INSPECTS,
     "Check policies and run their tests"},
    {"policy show", do_policy_show, "[P]", 0, 1, INSPECTS,
     "Print a policy as it would be enforced"},
    {"log show", do_log_show, "", 0, 0, FILTERS | TAKES(OPT_DIR), "Print the log"},
    {"log verify", do_log_verify, "", 0, 0, TAKES(OPT_DIR) | TAKES(OPT_JSON),
     "Check the log's hash chain"},
    {"daemon", do_daemon, "", 0, 0, 0, "Run the daemon in the foreground"},
    {COMPILE_HELPER_VERB, do_compile_helper, "", 0, 0, 0, NULL},
};

static void print_help(FILE *file, const char *prefix)
{
    (void)fprintf(
        file,
        "agbpf confines AI agents from inside the kernel.\n\nUsage: agbpf COMMAND [OPTION]...\n\n");
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (verbs[i].summary && after_prefix(verbs[i].name, prefix))
            (void)fprintf(file, "  %-14s%s\n", verbs[i].name, verbs[i].summary);
    (void)fprintf(file, "\n\"agbpf COMMAND --help\" lists a command's options.\n");
}

static int run_verb(const struct verb *verb, int argc, char **argv, struct arena *arena)
{
    struct options options = {.arena = arena};
    struct error error;

    if (parse_options(verb, argc, argv, &options, &error) < 0) {
        say("%s; see \"agbpf %s --help\"", error.text, verb->name);
        return EXIT_USAGE;
    }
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
    const char *both = arena_printf(&arena, "%s %s", first, second),
               *names[COUNT_OF(verbs) + 1] = {};
    const bool is_group = streq(first, "policy") || streq(first, "log");

    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        names[i] = verbs[i].name;
        if (streq(verbs[i].name, is_group ? both : first))
            return run_verb(&verbs[i], argc - 1 - is_group, argv + 1 + is_group, &arena);
    }
    if (streq(first, "--version") || streq(first, "version"))
        return puts("agbpf " AGBPF_VERSION) < 0;
    if (asks_for_help(first) || (is_group && (asks_for_help(second) || !*second))) {
        const bool asked = !is_group || *second;

        print_help(asked ? stdout : stderr, is_group ? first : "");
        return asked ? 0 : EXIT_USAGE;
    }

    const char *given = is_group ? both : first, *close = closest_word(given, names);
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

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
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
