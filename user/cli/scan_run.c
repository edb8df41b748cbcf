// SPDX-License-Identifier: Apache-2.0
/* `scan --run`: each step is an `agbpf run`, whose records are followed as they are made. */
#include "audit/show.h"
#include "base/links.h"
#include "base/proc.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/time.h"
#include "cli/autostart.h"
#include "cli/environment.h"
#include "cli/scan.h"
#include "cli/vm.h"
#include "scan/run.h"
#include "vm/session.h"

#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <sys/wait.h>

#define MAX_SERVER_LINE (16U << 20)
#define GRACE_NS (5 * NSEC_PER_SEC)
#define VM_START_NS (300 * NSEC_PER_SEC) /* with a first boot, emulated */
#define KEPT_ERROR_BYTES 4096

struct watch {
    struct scan *scan;
    const struct stage *stage;
    struct step *step;
    const char *agent;
    struct connection *daemon; /* with no descriptor, if the step runs in a VM */
    int runner, output, errors;
    struct lines lines;
    struct buf said; /* the start of its stderr */
    struct tool_listing listing;
    bool has_ended;
};

static void watch_done(struct watch *watch)
{
    close_fd(&watch->runner);
    close_fd(&watch->output);
    close_fd(&watch->errors);
    close_fd(&watch->listing.to_server);
    json_decref(watch->listing.said);
    lines_done(&watch->lines);
    buf_done(&watch->said);
}

static _Noreturn void become_run(const struct watch *watch, const int stdio[static 3], pid_t parent)
{
    struct arena *arena = watch->scan->arena;
    strings words = {};

    push_texts(arena, &words,
               TEXTS("agbpf", "run", "--no-ask", "--name", watch->agent, "--policy",
                     watch->stage->policy, "--workspace", watch->scan->copy));
    if (uses_vm())
        vec_push(arena, &words, "--vm");
    vec_foreach(variable, &watch->stage->variables)
        vec_push(arena, &words, arena_printf(arena, "--set=%s", *variable));
    vec_append(arena, &words, &watch->step->command);
    (void)signal(SIGPIPE, SIG_DFL);
    /* It gets no terminal to write on. */
    if (place_descriptors(stdio, 3) == 0 && setsid() >= 0 && die_with_parent(parent) == 0 &&
        chdir(watch->scan->copy) == 0)
        (void)execv("/proc/self/exe", (char *const *)words.items);
    _exit(EXIT_UNABLE);
}

static pid_t start_run(struct watch *watch)
{
    const pid_t parent = getpid();
    int pipes[3][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    pid_t child = 0;

    for (int i = 0; i < 3 && child == 0; i++)
        child = or_errno(pipe2(pipes[i], O_CLOEXEC));

    auto_close int input = pipes[0][0], output = pipes[1][1], errors = pipes[2][1];
    watch->listing.to_server = pipes[0][1];
    watch->output = pipes[1][0];
    watch->errors = pipes[2][0];
    if (child == 0 && (child = or_errno(fork())) == 0)
        become_run(watch, (int[]){input, output, errors}, parent);
    (void)fcntl(watch->listing.to_server, F_SETFL, O_NONBLOCK);
    return child;
}

static void take_line(void *data, const struct line *line)
{
    struct watch *watch = data;
    json_auto_t *record = json_loadb(line->text, line->size, 0, NULL);
    const char *whose = json_text(record, "agent");

    if (streq(whose, watch->agent) || (!*whose && streq(json_text(record, "type"), "gap")))
        judge_record(watch->scan, watch->stage, watch->step, record);
    watch->has_ended |= streq(whose, watch->agent) && streq(json_text(record, "event"), "ended");
}

static int take_record(struct watch *watch, struct error *error)
{
    struct line line;
    const int r = receive_line(watch->daemon, &line, error);

    if (r == 0)
        take_line(watch, &line);
    return r;
}

/* A VM's sockets are gone with it, so its records are read afterwards. */
static int take_vms_records(struct watch *watch, u64 since_ns, struct error *error)
{
    struct view view = {.until.seq = ~0ULL};
    auto_buf struct buf time = {};

    put_time(&time, since_ns);
    (void)snprintf(view.since.time, sizeof(view.since.time), "%s", buf_text(&time));
    return visit_log(&view, arena_printf(watch->scan->arena, "%s/" VM_LOG_FOLDER, chosen_vm_folder),
                     ~0ULL, take_line, watch, error);
}

static void take_output(struct watch *watch)
{
    char *line;

    if (lines_read(&watch->lines, watch->output) <= 0)
        close_fd(&watch->output);
    for (ssize_t size; (size = lines_next(&watch->lines, MAX_SERVER_LINE, &line)) != -EAGAIN;)
        if (size > 0 && watch->step->kind == STEP_SERVE)
            take_server_line(&watch->listing, line, size);
}

static void take_errors(struct watch *watch)
{
    char bytes[KEPT_ERROR_BYTES];
    const ssize_t size = read(watch->errors, bytes, sizeof(bytes));

    if (size <= 0)
        close_fd(&watch->errors);
    else if (watch->said.size < KEPT_ERROR_BYTES)
        buf_put(&watch->said, bytes, size);
}

/* The agent's last record is sent before its runner ends. Returns -ETIME if it had to be ended. */
static int follow(struct watch *watch, u64 patience_ns, struct error *error)
{
    u64 deadline = boot_ns() + patience_ns;
    bool is_late = false;
    int r = 0;

    while (r == 0 && (!watch->has_ended || watch->output >= 0 || watch->errors >= 0)) {
        struct pollfd sources[] = {
            {watch->daemon->fd, POLLIN, 0}, {watch->output, POLLIN, 0}, {watch->errors, POLLIN, 0}};
        const bool has_exited = pidfd_has_exited(watch->runner),
                   has_record = has_line(watch->daemon);

        if (poll(sources, COUNT_OF(sources), has_record ? 0 : 1000) == 0 && !has_record &&
            has_exited)
            break;
        show_progress("watching %s run", *watch->step->path ? watch->step->path : "the server");
        if (has_record || sources[0].revents)
            r = take_record(watch, error);
        if (sources[1].revents)
            take_output(watch);
        if (sources[2].revents)
            take_errors(watch);
        if (watch->listing.is_whole && deadline > boot_ns() + GRACE_NS)
            deadline = boot_ns() + GRACE_NS;
        if (boot_ns() > deadline) {
            (void)signal_pidfd(watch->runner, EXCHANGE(is_late, true) ? SIGKILL : SIGTERM);
            deadline = boot_ns() + GRACE_NS;
        }
    }
    return r ?: is_late && !watch->listing.is_whole ? -ETIME : 0;
}

/* The line that most likely says what went wrong. */
static const char *complaint(struct watch *watch)
{
    const char *first = NULL;

    for (char *rest = (char *)buf_text(&watch->said), *line; (line = strsep(&rest, "\n"));) {
        if (strcasestr(line, "error") && !strstr(line, "throw ") && *line != ' ')
            return line;
        first = first ?: *line ? line : NULL;
    }
    return first ?: "it said nothing";
}

static void conclude(struct watch *watch, int status)
{
    struct scan *scan = watch->scan;
    const struct step *step = watch->step;
    auto_buf struct buf text = {};

    if (!step->has_begun || !watch->has_ended)
        report_gap(scan, step->path, "it could not be run: %s", complaint(watch));
    else if (step->kind == STEP_SERVE && !watch->listing.is_whole)
        report_gap(scan, step->path,
                   "the server did not list its tools (it needs its packages installed, and "
                   "perhaps arguments after --): %s",
                   complaint(watch));
    else if (step->kind != STEP_SERVE && status)
        report_gap(scan, step->path, "it failed, so not all of it has run: %s", complaint(watch));
    if (!json_array_size(watch->listing.said))
        return;
    put_json_line(&text, watch->listing.said);
    add_prompt(scan, "tools/list", &text);
}

static void watch_step(struct watch *watch, u64 patience_ns)
{
    const u64 started_ns = wall_ns();
    const pid_t child = start_run(watch);
    struct error error;

    if (child < 0)
        return report_gap(watch->scan, watch->step->path, "it cannot be started: %s",
                          strerror(-child));
    watch->runner = open_pidfd(child);
    if (watch->step->kind == STEP_SERVE)
        ask_for_tools(&watch->listing);
    else
        close_fd(&watch->listing.to_server);

    int r = follow(watch, patience_ns + (uses_vm() ? VM_START_NS : 0), &error);
    if (r < 0)
        (void)kill(child, SIGKILL);

    const int status = wait_for_child(child);
    if (uses_vm() && take_vms_records(watch, started_ns, &error) < 0)
        r = -EIO;
    if (r < 0)
        report_gap(watch->scan, watch->step->path, "%s",
                   r == -ETIME ? "it did not finish within --timeout" : error.text);
    else
        conclude(watch, status);
}

static struct account owner;

static int hand_over(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return lchown(path, owner.uid, owner.gid);
}

/* Under sudo the agent is the person's, as that of any run. What they are given is read no more,
 * since they could now swap a file for a link to one of root's. */
static int give_to_user(const struct scan *scan, const struct stage *stage,
                        const struct options *options, struct error *error)
{
    int r = choose_account(options, &owner, error);

    if (r < 0 || !owner.differs)
        return r;

    const char *folders[] = {scan->copy, folder_of(scan->arena, stage->home)};
    for (size_t i = 0; i < COUNT_OF(folders) && r == 0; i++)
        r = or_errno(nftw(folders[i], hand_over, 16, FTW_PHYS | FTW_DEPTH));
    r = r ?: or_errno(chmod(scan->scratch, 0711));
    return r < 0 ? fail(error, r, "cannot give the copy to its user: %m") : 0;
}

/* Or else turns to a VM, if one can be had. */
static int follow_daemon(const struct options *options, struct connection *daemon,
                         struct error *error)
{
    struct machine machine;
    struct error other;
    const int r = connect_or_start(daemon, error)
                      ?: ask_daemon(daemon, json_pack("{ss}", "do", "tail"), NULL, error);

    if (r == 0)
        return 0;
    connection_done(daemon);
    if ((find_machine(options->arena, owner.home ?: "", NULL, 0, &machine, &other)
             ?: check_namespaces(&other)) < 0)
        return fail(error, r, "%s; nor can it run in a VM, since %s",
                    arena_printf(options->arena, "%s", error->text), other.text);
    turn_to_vms(options->arena, owner.home ?: "");
    return 0;
}

void watch_it_run(struct scan *scan, const struct options *options, u64 patience_ns)
{
    const strings server = {.items = options->operands.items + 1, options->operands.count - 1};
    auto_connection struct connection daemon = NO_CONNECTION;
    const size_t file_count = scan->files.count;
    struct stage stage;
    struct error error;

    (void)begin_scanner(scan, "run", AGBPF_VERSION);
    (void)signal(SIGPIPE, SIG_IGN);

    int r = prepare_stage(scan, &server, &stage, &error);
    if (r == 0 && stage.steps.count)
        r = give_to_user(scan, &stage, options, &error) ?: follow_daemon(options, &daemon, &error);
    if (r < 0)
        return report_gap(scan, "", "%s", error.text);
    set_member(scan->report, "behaviour", json_array());
    if (!stage.steps.count)
        report_finding(scan,
                       (struct scan_finding){.kind = "coverage", "nothing-run", "", LEVEL_INFO},
                       "nothing was run: it has no pickle with code and no install script, and no "
                       "server is named after --");
    vec_foreach(step, &stage.steps) {
        CLEANUP(watch_done)
        struct watch watch = {
            scan,
            &stage,
            step,
            arena_printf(scan->arena, "scan-%d-%td", getpid(), step - stage.steps.items + 1),
            &daemon,
            -EBADF,
            .listing.said = json_array()};

        watch_step(&watch, patience_ns);
    }
    scan_prompts(scan, file_count);
}
