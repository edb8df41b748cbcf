// SPDX-License-Identifier: Apache-2.0
/* Each workload under each kind of confinement, in one boot. */
#include "bench.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/time.h"
#include "client/connection.h"
#include "floor.h"
#include "kernel/cgroup.h"
#include "kernel/load.h"
#include "kernel/pins.h"
#include "kernel/probe.h"
#include "peers.h"
#include "workloads.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <sys/socket.h>

#define CGROUP "/agbpf-bench"
#define DEEP CGROUP "/2/3/4/5/6/7/8"
#define CANARY BENCH "/home/.ssh/key"
#define POLICY BENCH "/policy.yaml"
#define SHARING_AGENTS 8
#define MANY_AGENTS 1000
#define RUNS 5
#define TRIES 3
#define SAMPLE_TURNS 30
#define PACKET_ROWS TEXTS("send", "connect")

struct arm {
    const char *name;
    void (*confine)(void);
    const char *cgroup;
};

struct worker {
    pid_t pid;
    int socket;
};

static bool counted;
static struct connection daemon_link = NO_CONNECTION;

static json_t *ask(json_t *request)
{
    json_t *reply = NULL;
    struct error error = {};

    (void)must(ask_daemon(&daemon_link, request, &reply, &error), error.text);
    return reply;
}

/* With counted instructions this is all that any task has run, and leaves out idle time. It is
 * brought up to date when a task leaves the CPU, which the sleep makes us do. Meanwhile the kernel
 * frees what has waited for an RCU grace period, which would otherwise be left out by chance. */
static u64 read_meter(void)
{
    auto_buf struct buf text = {};
    u64 busy = 0;

    if (daemon_link.fd >= 0)
        json_decref(ask(json_pack("{ss}", "do", "sync")));
    if (!counted)
        return boot_ns();
    (void)usleep(50000);
    (void)MUST(read_file_at(AT_FDCWD, "/proc/schedstat", 1 << 16, &text));

    char *field = (char *)status_field(buf_text(&text), "cpu0");
    for (int i = 0; i < 7; i++)
        busy = strtoull(field, &field, 10);
    return busy;
}

/* It proves that it is confined, then does as many turns as it is sent. */
static _Noreturn void serve(const struct arm *arm, const struct workload *workload, int socket)
{
    auto_close int cgroup = arm->cgroup ? (int)MUST(cgroup_make(arm->cgroup)) : -EBADF;
    int turns;

    take_turns_steadily();
    if (arm->cgroup)
        (void)MUST(cgroup_enter(cgroup, 0));
    if (arm->confine)
        arm->confine();
    (void)must((open(CANARY, O_RDONLY) < 0) == (arm->cgroup || arm->confine) ? 0 : -1,
               "the canary");
    while (read(socket, &turns, sizeof(turns)) == sizeof(turns) && turns >= 0) {
        workload->work(turns);
        (void)MUST(write(socket, &turns, sizeof(turns)));
    }
    _exit(0);
}

static void work(struct worker worker, int turns)
{
    (void)MUST(write(worker.socket, &turns, sizeof(turns)));
    (void)must(read(worker.socket, &turns, sizeof(turns)) - 1, "a worker");
}

static struct worker start_worker(const struct arm *arm, const struct workload *workload)
{
    int pair[2];

    (void)MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));

    const struct worker worker = {(pid_t)MUST(fork()), pair[0]};
    if (worker.pid == 0)
        serve(arm, workload, pair[1]);
    (void)close(pair[1]);
    work(worker, workload->warm_up);
    return worker;
}

/* The workers take turns, in ROUNDS batches each. */
static double measure_once(const struct arm *arms, int count, int rounds,
                           const struct workload *workload)
{
    const int batch = workload->turns / count / rounds;
    struct worker workers[SHARING_AGENTS];

    if (workload->prepare)
        workload->prepare(workload->turns);
    for (int i = 0; i < count; i++)
        workers[i] = start_worker(&arms[i], workload);

    const u64 before = read_meter();
    for (int i = 0; i < count * rounds; i++)
        work(workers[i % count], batch);

    const double each = (double)(read_meter() - before) / (batch * count * rounds);
    for (int i = 0; i < count; i++) {
        (void)MUST(write(workers[i].socket, &(int){-1}, sizeof(int)));
        (void)MUST(wait_for_child(workers[i].pid) ?: close(workers[i].socket));
    }
    return each;
}

/* The least of a few, since the daemon's routine work falls into one now and then. */
static void measure_shared(const char *row, const struct arm *arms, int count, int rounds,
                           const struct workload *workload)
{
    double least = INFINITY;

    if (!is_wanted(row))
        return;
    for (int i = 0; i < (workload->is_long ? 1 : TRIES); i++) {
        const double each = measure_once(arms, count, rounds, workload);

        least = each < least ? each : least;
    }
    note(row, arms->name, least);
}

static void measure_all(const struct arm *arm)
{
    struct arm sharing[SHARING_AGENTS];
    char cgroups[SHARING_AGENTS][32];

    for (int i = 0; i < SHARING_AGENTS; i++) {
        (void)snprintf(cgroups[i], sizeof(cgroups[i]), CGROUP "-%d", i);
        sharing[i] = (struct arm){arm->name, arm->confine, arm->cgroup ? cgroups[i] : NULL};
    }
    /* First, since the daemon goes on compressing the records of the last workload. */
    measure_shared("open-shared", sharing, SHARING_AGENTS, 25, OPENING);
    for (const struct workload *workload = workloads; workload->name; workload++)
        measure_shared(workload->name, arm, 1, 1, workload);
}

static void attach(const char *cgroup, struct buf *policy)
{
    auto_close int folder = (int)MUST(open(BENCH, O_PATH));

    (void)MUST(replace_file_at(folder, "policy.yaml", policy->data, policy->size, false));
    shell("mkdir -p %s%s; agbpf attach >/dev/null --cgroup %s --policy " POLICY
          " --workspace " WORKSPACE,
          cgroups_mount_point(), cgroup, cgroup);
    buf_done(policy);
}

/* The default policy, with rules for the workloads' program and port. NUMBER makes it unlike
 * others. */
static void attach_default_and(const char *cgroup, int number, const char *more)
{
    struct buf policy = {};

    buf_printf(
        &policy,
        "{apiVersion: agbpf.dev/v1, kind: ToolPolicy, spec: {extends: builtin:coding-agent, %s"
        "rules: ["
        "{name: tool, action: ask, exec: tool push}, {name: own, action: allow, read: /srv/%d},"
        "{name: server, action: allow, connect: ['localhost:%d', 'udp://localhost:%d', '" NAME
        ":443']}]}}",
        more, number, PORT, PORT);
    attach(cgroup, &policy);
}

static void attach_default(const char *cgroup, int number)
{
    attach_default_and(cgroup, number, "");
}

static void enter_sandbox(void)
{
    (void)MUST(unshare(CLONE_NEWUSER | CLONE_NEWNS)
                   ?: write_text_at(AT_FDCWD, "/proc/self/uid_map", "0 0 1"));
}

static void measure_some(const struct arm *arm, const char *const *rows)
{
    for (const struct workload *workload = workloads; workload->name; workload++)
        if (find_word(workload->name, rows) >= 0)
            measure_shared(workload->name, arm, 1, 1, workload);
}

static void measure_opens(const struct arm *arm)
{
    measure_some(arm, TEXTS("open", "open-cold"));
}

static void measure_special_opens(void)
{
    measure_opens(&(struct arm){"nested", enter_sandbox, CGROUP});
    shell("cd " BENCH "; mkdir signed; touch signed/file; openssl ecparam -name prime256v1 -genkey "
          "-noout -out key;"
          "openssl pkey -in key -pubout -out key.pub; agbpf artifact sign --key key signed "
          "2>/dev/null");
    attach_default_and(CGROUP, 0,
                       "artifacts: [{path: " BENCH "/signed, key: " BENCH "/key.pub}], ");
    measure_opens(&(struct arm){"sealed", NULL, CGROUP});
    attach_default(CGROUP, 0);
}

static void measure_scaling(void)
{
    for (int patterns = 10; patterns <= 10000 && is_wanted("patterns"); patterns *= 1000) {
        struct buf policy = {};

        put_large_policy(&policy, patterns, "builtin:coding-agent");
        attach(CGROUP, &policy);
        measure_shared("patterns", &(struct arm){patterns == 10 ? "few" : "many", NULL, CGROUP}, 1,
                       1, OPENING);
    }
    if (is_wanted("patterns"))
        attach_default(CGROUP, 0);
    shell("mkdir -p %s" DEEP, cgroups_mount_point());
    measure_shared("depth", &(struct arm){"few", NULL, CGROUP}, 1, 1, OPENING);
    measure_shared("depth", &(struct arm){"many", NULL, DEEP}, 1, 1, OPENING);
}

static double daemon_memory(const char *field)
{
    json_auto_t *status = ask(json_pack("{ss}", "do", "status"));
    auto_buf struct buf text = {};

    (void)MUST(read_proc_file((pid_t)json_count(json_object_get(status, "daemon"), "pid"), "status",
                              &text));
    return 1024 * strtod(status_field(buf_text(&text), field), NULL);
}

static void attach_many(void)
{
    auto_buf struct buf policy = {};
    char cgroup[32];

    shell("agbpf policy show --json --workspace " WORKSPACE " >" POLICY);
    (void)MUST(read_file_at(AT_FDCWD, POLICY, 1 << 20, &policy));
    for (int i = SHARING_AGENTS + 1; i < MANY_AGENTS; i++) {
        (void)snprintf(cgroup, sizeof(cgroup), CGROUP "-%d", i);
        json_decref(
            ask(json_pack("{ss ss ss sI ss}", "do", "attach", "name", cgroup + 1, "cgroup", cgroup,
                          "anchor", (json_int_t)cgroups_root_id(), "policy", buf_text(&policy))));
    }
}

static void measure_run(void)
{
    for (int runs = 1; runs <= RUNS && is_wanted("run"); runs += RUNS - 1) {
        const u64 before = read_meter();

        for (int i = 0; i < runs; i++) {
            const pid_t pid = (pid_t)MUST(fork());

            if (pid == 0)
                _exit((int)MUST(chdir(WORKSPACE)
                                    ?: execlp("agbpf", "agbpf", "run", "--", "true", NULL)));
            (void)must(wait_for_child(pid) ? -1 : 0, "agbpf run");
        }
        note("run", runs == 1 ? "first" : "again", (double)(read_meter() - before) / runs);
    }
}

/* What it takes only to hash and write a record as long as each of these workloads' own. */
static void measure_records(const struct arm *agent)
{
    for (const struct workload *each = workloads; each->name && is_wanted("floor"); each++) {
        struct workload sample = *each;

        if (find_word(each->name, TEXTS("exec", "connect-distinct", "tree")) < 0 ||
            !is_wanted(each->name))
            continue;
        sample.turns = SAMPLE_TURNS;
        (void)measure_once(agent, 1, 1, &sample);
        /* Not one of the very last, which in a tree are those of its folders. */
        shell(
            "agbpf log show --json | grep '\"decision\"' | tail -n 9 | head -n 1 >" SAMPLE_RECORD);
        measure_shared(each->name, &(struct arm){"record", NULL, NULL}, 1, 1, &recording);
    }
}

/* With no agent but one of `run`, the packet programs are not on the root. */
static void measure_beside_run(void)
{
    json_auto_t *status = ask(json_pack("{ss}", "do", "status"));
    json_t *agent;
    size_t i;

    json_array_foreach(json_object_get(status, "agents"), i, agent)
        json_decref(
            ask(json_pack("{ss sO}", "do", "detach", "name", json_object_get(agent, "name"))));
    shell("cd " WORKSPACE "; agbpf run --name bench --policy " POLICY
          " -- sh -c 'touch started; exec sleep inf' & until [ -e started ]; do sleep 1; done; rm "
          "started");
    measure_some(&(struct arm){"beside-run", NULL, NULL}, PACKET_ROWS);
    measure_some(&(struct arm){"run", NULL, RUN_SLICE "/bench.scope"}, TEXTS("connect"));
    shell("echo 1 >%s" RUN_SLICE "/bench.scope/cgroup.kill", cgroups_mount_point());
}

static void attach_sharing_agents(void)
{
    char cgroup[32];

    for (int i = 0; i < SHARING_AGENTS && (is_wanted("open-shared") || is_wanted("agents")); i++) {
        (void)snprintf(cgroup, sizeof(cgroup), CGROUP "-%d", i);
        attach_default(cgroup, i + 1);
    }
}

static void measure_agbpf(void)
{
    const struct arm agent = {"agbpf", NULL, CGROUP};
    const double unloaded = kernel_memory();
    struct error error = {};

    const u64 before = read_meter();
    attach_default(CGROUP, 0);
    (void)must(connect_to(&daemon_link, CONTROL_SOCKET, &error), error.text);
    note("load", "agbpf", (double)(read_meter() - before));

    const double with_one = kernel_memory();
    (void)sleep(5); /* until the daemon is idle */
    note("memory", "daemon", daemon_memory("VmRSS:"));
    note("memory", "anonymous", daemon_memory("RssAnon:"));
    note("memory", "kernel", with_one - unloaded);
    measure_shared("agents", &(struct arm){"few", NULL, CGROUP}, 1, 1, OPENING);
    attach_sharing_agents();
    if (is_wanted("open-shared") || is_wanted("agents"))
        note("memory", "further", (kernel_memory() - with_one) / SHARING_AGENTS);
    if (is_wanted("outsider")) {
        measure_beside_run();
        attach_default(CGROUP, 0);
        attach_sharing_agents();
    }
    /* Before the workloads whose records the daemon goes on compressing. */
    if (is_wanted("special"))
        measure_special_opens();
    measure_records(&agent);
    measure_run();
    measure_scaling();
    measure_all(&(struct arm){"outside", NULL, NULL});
    measure_all(&agent);
    if (is_wanted("agents"))
        attach_many();
    measure_shared("agents", &(struct arm){"many", NULL, CGROUP}, 1, 1, OPENING);
}

static void measure_floor(void)
{
    auto_buf struct buf links = {};
    const double unloaded = kernel_memory();
    const u64 before = read_meter();

    attach_empty_programs("/", &links);
    note("load", "floor", (double)(read_meter() - before));
    measure_all(&(struct arm){"floor", NULL, NULL});
    make_stated_maps(&links);
    note("memory", "floor", kernel_memory() - unloaded);
    detach_empty_programs(&links);
    attach_noting_programs(&links);
    measure_some(&(struct arm){"noting", NULL, NULL},
                 TEXTS("exec", "connect", "connect-distinct", "lookup"));
    detach_empty_programs(&links);
    attach_empty_programs(CGROUP, &links);
    measure_some(&(struct arm){"floor-beside-run", NULL, NULL}, PACKET_ROWS);
    detach_empty_programs(&links);
}

void measure_calls(bool is_counted)
{
    struct error error = {};

    counted = is_counted;
    (void)must(probe_host(&error), error.text);
    (void)must(pins_exist() ? -1 : 0,
               "agbpf is loaded already, and the baseline must be without it");
    (void)MUST(setenv("HOME", BENCH "/home", true) ?: unsetenv("SUDO_UID"));
    shell("mkdir -p " BENCH "/home/.ssh; touch " CANARY);
    workloads_prepare();

    /* Before agbpf is loaded, so that none of these pays for its hooks. */
    measure_all(&(struct arm){"none", NULL, NULL});
    if (is_wanted("peers") && landlock_is_available())
        measure_all(&(struct arm){"landlock", enter_landlock, NULL});
    if (is_wanted("peers") && load_apparmor_profile())
        measure_all(&(struct arm){"apparmor", enter_apparmor, NULL});
    unload_apparmor_profile();
    if (is_wanted("floor"))
        measure_floor();
    measure_agbpf();
    /* Last, since the heap that it leaves would make each later fork dearer. */
    if (is_wanted("compile") && MUST(chdir(BENCH)) == 0)
        measure_compiling(read_meter);
}
