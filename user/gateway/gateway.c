// SPDX-License-Identifier: Apache-2.0
#include "gateway/gateway.h"

#include "base/file.h"
#include "base/time.h"
#include "gateway/authority.h"
#include "gateway/exchange.h"
#include "gateway/inspections.h"
#include "gateway/remote_servers.h"
#include "gateway/vault.h"
#include "keeper/keeper.h"
#include "keeper/variables.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/epoll.h>

#define TICK_US 1000000
#define ROUNDS_PER_TURN 16
#define EVENTS_PER_TURN 256
#define KEPT_HEAP_BYTES (8 << 20)

struct gateway gateway = {.caller = &gateway.own};

static bool daemon_has_spoken;

static void take_notices(void)
{
    struct backend *backend = &gateway.daemon.backend;

    for (json_t *notice;
         (notice = backend->attend(backend, EXCHANGE(daemon_has_spoken, false), NULL));
         json_decref(notice)) {
        if (json_flag(notice, "stale"))
            json_decref(ask_under_policies(json_pack("{ss}", "do", "pass")));
        else if (!exchanges_take_answer(json_count(notice, "answered"), json_flag(notice, "allow")))
            remote_take_answer(json_count(notice, "answered"), json_flag(notice, "allow"));
    }
}

/* A request's record is with the daemon before the next round sends the request. */
static bool work(void)
{
    bool is_busy = true;

    for (int round = 0; is_busy && round < ROUNDS_PER_TURN; round++) {
        is_busy = channels_run();
        take_notices();
        is_busy |= exchanges_run();
        wire_flush(&gateway.daemon.wire);
        if (gateway.daemon.backend.gone || gateway.daemon.wire.out < 0)
            return gateway.daemon.backend.gone = true;
    }
    return is_busy;
}

int open_loops(void)
{
    const int r = sd_event_new(&gateway.loop);

    gateway.poller = epoll_create1(EPOLL_CLOEXEC);
    return r < 0 ? r
                 : or_errno(epoll_ctl(gateway.poller, EPOLL_CTL_ADD, sd_event_get_fd(gateway.loop),
                                      &(struct epoll_event){EPOLLIN, {}}));
}

int gateway_turn(bool may_wait)
{
    static bool is_busy, loop_is_due = true;
    struct epoll_event events[EVENTS_PER_TURN];
    const int count = epoll_wait(gateway.poller, events, EVENTS_PER_TURN,
                                 may_wait && !is_busy && !loop_is_due ? -1 : 0);

    gateway.now_ns = boot_ns();
    for (int i = 0; i < count; i++) {
        loop_is_due |= !events[i].data.ptr;
        if (events[i].data.ptr)
            channel_take_events(events[i].data.ptr, events[i].events);
    }

    /* It sets its timers only when it is run, so it is due until it has found nothing to do. */
    const int r = loop_is_due || count == EVENTS_PER_TURN ? sd_event_run(gateway.loop, 0) : 0;
    loop_is_due = r > 0;
    is_busy = work();
    return r < 0 ? r : count > 0 || is_busy || loop_is_due;
}

static int on_daemon(sd_event_source *source, int fd, uint32_t events, void *data)
{
    daemon_has_spoken = true;
    take_notices();
    return 0;
}

static int on_tick(sd_event_source *source, uint64_t now, void *data)
{
    visits_tick();
    exchanges_tick();
    remote_tick();
    inspections_tick();
    (void)sd_event_source_set_time_relative(source, TICK_US);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static json_t *describe_start(const json_t *job, const json_t *kept)
{
    json_t *variables = json_copy(json_object_get(kept, "variables")) ?: json_array();
    auto_buf struct buf own = {};

    put_authority(&own);
    buf_puts(&own, json_text(kept, "authorities"));
    buf_puts(&gateway.bundle, buf_text(&own));
    (void)read_file_at(AT_FDCWD, X509_get_default_cert_file(), MAX_AUTHORITIES_BYTES,
                       &gateway.bundle);
    add_trust_variables(variables, json_text(job, "folder"));
    return json_pack("{ss s{so so} so}", "do", "ready", "files", OWN_AUTHORITIES,
                     json_lossless(buf_text(&own)), ALL_AUTHORITIES,
                     json_lossless(buf_text(&gateway.bundle)), "variables", variables);
}

static int watch_daemon(int daemon)
{
    sd_event_source *source = NULL;
    const int r = sd_event_add_io(gateway.loop, &source, daemon, EPOLLIN, on_daemon, NULL);

    /* A new policy counts for every request that comes after it. */
    return r < 0 ? r : sd_event_source_set_priority(source, SD_EVENT_PRIORITY_IMPORTANT);
}

/* One whose credentials cannot be had still serves, so that requests learn why they fail. */
static int start(const json_t *job, int listener, int door)
{
    struct backend *backend = &gateway.daemon.backend;
    int r = open_loops();

    gateway.front = json_object_get(job, "front");
    if (r < 0 || !take_policies((json_t *)job) || !take_callers(json_text(job, "seed")))
        return -EINVAL;

    json_auto_t *kept = vault_open(json_array_get(json_object_get(job, "policies"), 0), door);
    if ((r = authority_open(json_text(job, "seed"), json_text(kept, "authorities"))) < 0)
        return r;

    json_t *ready = describe_start(job, kept);
    (void)json_object_set(ready, "error", json_object_get(kept, "error"));
    if (json_optional(gateway.front, "certificate") &&
        !use_certificate(json_text(gateway.front, "certificate")))
        set_member(ready, "error",
                   json_string("--tls-cert and --tls-key do not have a certificate and its own "
                               "key, as PEM with no passphrase"));
    json_decref(backend->ask(backend, ready));
    return watch_daemon(backend->fd) ?: visits_listen(listener) ?: sd_event_add_time_relative(gateway.loop, NULL, CLOCK_BOOTTIME, TICK_US, 0, on_tick, NULL);
}

int gateway_run(const json_t *job, int daemon, int listener, int door)
{
    (void)signal(SIGPIPE, SIG_IGN);
    /* A service manager sends this to the parent too. */
    if (json_object_get(job, "front"))
        (void)signal(SIGTERM, SIG_IGN);
    (void)mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
    (void)mallopt(M_MMAP_THRESHOLD, KEPT_HEAP_BYTES / 2);
    gateway.daemon = daemon_backend_on(daemon);

    int r = start(job, listener, door);
    while (r >= 0 && !gateway.daemon.backend.gone)
        r = gateway_turn(true);
    if (r < 0)
        say("the gateway cannot go on: %s", strerror(-r));
    return r < 0 ? EXIT_UNABLE : 0;
}

json_t *digest_to_json(const struct buf *text)
{
    char digest[SHA256_HEX + 1];

    if (text->failed || sha256_hex(text->data, text->size, digest) < 0)
        out_of_memory();
    return json_string(digest);
}
