// SPDX-License-Identifier: Apache-2.0
/* The parent of a gateway that stands alone. */
#include "cli/gateway.h"

#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/socket.h"
#include "base/text.h"
#include "client/lone_gateway.h"
#include "keeper/keeper.h"
#include "mcp/wire.h"
#include "policy/lang/render.h"

#include <fcntl.h>
#include <sodium/randombytes.h>
#include <systemd/sd-event.h>

#define SEED_FILE "stand-ins.key"
#define TICK_US 1000000

struct host {
    const struct gateway_plan *plan;
    struct journal journal;
    struct budget_book budgets;
    VEC(struct lone_judge) judges; /* the gateway's own, and then each caller's */
    struct wire wire;
    struct open_calls calls;
    pid_t child;
    sd_event *loop;
    struct error *error;
};

static json_t *find_origin(const struct host *host, const json_t *request)
{
    static json_int_t visits;
    const uid_t uid = uid_of_client(&host->plan->address, json_text(request, "address"),
                                    json_count(request, "port"));

    return json_pack("{sI ss si sI sb}", "visit", ++visits, "address", "127.0.0.1", "port", 1,
                     "uid", (json_int_t)uid, "is_owner", uid == geteuid() || uid == 0);
}

static void announce(const struct gateway_plan *plan)
{
    say("serving on %s, with the log in %s", plan->url, plan->log_folder);
    vec_foreach(provider, &plan->policy->providers)
        say("  %s/%s leads to %s", plan->url, provider->name, provider->url);
    if (!plan->policy->providers.count)
        say("  give an SDK a base URL such as %s/openai, /anthropic or /gemini", plan->url);
}

/* Returns a negative errno if the gateway cannot go on. */
static int serve(struct host *host, json_t *request)
{
    const char *action = json_text(request, "do");
    const u64 index = json_count(request, "caller");
    struct lone_judge *judge = &host->judges.items[index < host->judges.count ? index : 0];
    json_t *reply = streq(action, "origin") ? find_origin(host, request) : NULL;
    const int r = reply ? 0 : lone_gateway_serve(judge, request, &reply, host->error);

    if (r == 0 && streq(action, "ready"))
        announce(host->plan);
    if (reply)
        wire_put(&host->wire, reply);
    return r;
}

static int serve_lines(struct host *host)
{
    char *line = NULL;
    int r = 0;

    wire_fill(&host->wire);
    for (ssize_t size; r == 0 && (size = wire_next(&host->wire, &line)) >= 0;) {
        json_auto_t *request = json_loadb(line, size, 0, NULL);

        r = open_calls_keep(&host->calls, request, line, size) ? 0 : serve(host, request);
    }
    wire_flush(&host->wire);
    return r;
}

static int on_request(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct host *host = data;
    const int r = serve_lines(host)
                      ?: host->wire.in < 0 ? fail(host->error, -EIO, GATEWAY_PROGRAM " has ended")
                                           : 0;

    return r < 0 ? sd_event_exit(host->loop, r) : 0;
}

static int on_tick(sd_event_source *source, uint64_t now, void *data)
{
    struct host *host = data;

    if (host->journal.sign_at_ns && host->journal.sign_at_ns <= boot_ns())
        journal_sign(&host->journal, "activity");
    (void)sd_event_source_set_time_relative(source, TICK_US);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

/* It is kept, so that a stand-in is the same after a restart. */
static int read_seed(const struct host *host, struct buf *ret)
{
    auto_close int folder =
        or_errno(openat(host->journal.dir, "private", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    u8 bytes[SHA256_BYTES];
    int r = folder < 0 ? folder : read_file_at(folder, SEED_FILE, SHA256_HEX, ret);

    if (r == -ENOENT) {
        randombytes_buf(bytes, sizeof(bytes));
        buf_put_hex(ret, bytes, sizeof(bytes));
        r = buf_result(ret) ?: replace_file_at(folder, SEED_FILE, ret->data, ret->size, true);
    }
    if (r == 0 && parse_hex(buf_text(ret), bytes, sizeof(bytes)) < 0)
        r = -EBADMSG;
    return r < 0 ? fail(host->error, r, "cannot use %s/private/" SEED_FILE ": %m",
                        host->journal.folder)
                 : 0;
}

/* Records each policy. */
static int describe_job(struct arena *arena, struct host *host, json_t **ret)
{
    const struct gateway_plan *plan = host->plan;
    const char *text = policy_to_text(arena, plan->policy);
    const struct lone_judge own = {&host->journal, &host->budgets, GATEWAY_NAME,
                                   .owners = {GATEWAY_NAME}};
    json_auto_t *callers = json_array();
    auto_buf struct buf seed = {};
    int r = lone_adopt(vec_push(arena, &host->judges, own), plan->policy->name, text);

    vec_foreach(caller, &plan->callers) {
        struct lone_judge *judge = vec_push(arena, &host->judges, host->judges.items[0]);
        const char *inner = caller->policy ? policy_to_text(arena, caller->policy) : NULL;

        judge->name = caller->name;
        judge->owners[0] = inner ? caller->name : GATEWAY_NAME;
        judge->owners[1] = GATEWAY_NAME;
        r = r ?: inner ? lone_adopt(judge, caller->policy->name, inner) : 0;
        append_item(callers, json_pack("{ss ss ss*}", "name", caller->name, "key", caller->key,
                                       "policy", inner));
    }
    if (r < 0)
        return fail(host->error, r, "the gateway cannot keep its log");
    if ((r = read_seed(host, &seed)) == 0)
        *ret = json_pack("{s[s] ss sb s{sO so*}}", "policies", text, "seed", buf_text(&seed),
                         "has_keeper", true, "front", "callers", callers, "certificate",
                         plan->certificate ? json_lossless(plan->certificate) : NULL);
    return r;
}

static int start_keeper(const struct gateway_plan *plan)
{
    int ends[2] = {-EBADF, -EBADF};
    const pid_t child = make_door(ends) ?: or_errno(fork());

    if (child == 0) {
        if (dup2(ends[1], STDERR_FILENO + 1) < 0)
            _exit(EXIT_UNABLE);
        closefrom(STDERR_FILENO + 2);
        keep_credentials(plan->policy, plan->home, STDERR_FILENO + 1);
        _exit(0);
    }
    close_fd(&ends[1]);
    return child < 0 ? child : ends[0];
}

static int start_gateway(struct host *host, const json_t *description)
{
    auto_close int door = start_keeper(host->plan);
    const int r = lone_gateway_start(description, host->plan->listener, door, &host->child,
                                     &host->wire.in, host->error);

    host->wire.out = dup(host->wire.in);
    return r;
}

static int run_loop(struct host *host)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    int r = sd_event_new(&host->loop);

    for (size_t i = 0; i < COUNT_OF(signals) && r >= 0; i++)
        r = sd_event_add_signal(host->loop, NULL, signals[i] | SD_EVENT_SIGNAL_PROCMASK, NULL,
                                NULL);
    if (r < 0 ||
        (r = sd_event_add_io(host->loop, NULL, host->wire.in, EPOLLIN, on_request, host)) < 0 ||
        (r = sd_event_add_time_relative(host->loop, NULL, CLOCK_BOOTTIME, TICK_US, 0, on_tick,
                                        host)) < 0)
        return fail(host->error, r, "cannot wait for the gateway: %m");
    return sd_event_loop(host->loop);
}

static void record_last(void *data, json_t *request)
{
    struct host *host = data;
    struct error unused;

    host->error = &unused;
    (void)serve(host, request);
    host->error = NULL;
}

static void host_done(struct host *host)
{
    lone_gateway_end(host->child, &host->wire, &host->calls, record_last, host);
    sd_event_unref(host->loop);
    wire_done(&host->wire);
    budget_book_done(&host->budgets);
    journal_close(&host->journal);
}

int host_gateway(struct arena *arena, const struct gateway_plan *plan, struct error *error)
{
    CLEANUP(host_done)
    struct host host = {plan, .budgets.fd = -EBADF, .wire = {-EBADF, -EBADF}, .error = error};
    json_auto_t *job = NULL;

    (void)signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    if (journal_open(&host.journal, plan->log_folder) < 0)
        return fail(error, -EIO, "%s", host.journal.error.text);
    return budget_book_open(&host.budgets, &host.journal, error) ?: describe_job(arena, &host, &job)
               ?: start_gateway(&host, job) ?: run_loop(&host);
}
