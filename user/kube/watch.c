// SPDX-License-Identifier: Apache-2.0
#include "kube/watch.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/time.h"
#include "kube/api.h"
#include "kube/objects.h"

#include <sodium.h>

#define PAGE_ITEMS 100
/* The server ends a watch after up to twice this, so that the nodes do not all return at once. */
#define WATCH_S 240
#define FIRST_PAUSE_MS 500
#define LONGEST_PAUSE_MS 15000 /* see STRANGER_NS */
/* A watch that lasted this long was sound, however it ended. */
#define SOUND_NS (10 * NSEC_PER_SEC)
/* The server sends a bookmark each minute. A watch that has had none may have lost its connection
 * without a reset, and taking it up again costs little. */
#define SILENCE_NS (75 * NSEC_PER_SEC)

struct watcher {
    const char *path; /* with the start of a query */
    const char *(*key)(const json_t *object);
    json_t *(*digest)(const json_t *object, json_t *before);
    bool is_slow;   /* to digest */
    bool is_cached; /* it is listed from the server's cache, which may lag */
    json_t *items, *told;
    struct buf version; /* the latest that was seen, or empty */
    bool is_listed;     /* a watch can go on from there */
    bool is_doubted;    /* the daemon has asked for a list */
    bool is_current;    /* the daemon was last told `items` */
    struct lines changes;
    u64 began_ns; /* when the server accepted this watch, or 0 */
    u64 heard_ns; /* when it was asked for, or last had anything */
    bool is_given_up;
    int result;
    struct error error;
};

void tell_daemon(json_t *message)
{
    auto_buf struct buf line = {};
    char byte = 0;

    put_new_json_line(&line, message);
    if (line.failed || write_all(handed("daemon"), line.data, line.size) < 0)
        exit(EXIT_UNABLE);
    while (byte != '\n')
        if (read(handed("daemon"), &byte, 1) != 1)
            exit(EXIT_UNABLE);
}

static void tell_items(struct watcher *watcher)
{
    const bool is_news = !json_equal(watcher->items, watcher->told);

    if (EXCHANGE(watcher->is_current, true) && !is_news)
        return;
    tell_daemon(json_pack("{sO sb}", "items", watcher->items, "missed",
                          EXCHANGE(watcher->is_doubted, false) && is_news));
    json_decref(EXCHANGE(watcher->told, json_copy(watcher->items)));
}

static void take_object(struct watcher *watcher, json_t *items, const json_t *object)
{
    const char *key = watcher->key(object);

    if (json_object_set_new(items, key,
                            watcher->digest(object, json_object_get(watcher->items, key))) < 0)
        exit(EXIT_UNABLE);
}

static void note_version(struct watcher *watcher, const json_t *object)
{
    watcher->version.size = 0;
    put_url_encoded(&watcher->version, json_text_at(object, "metadata.resourceVersion"));
}

/* With no version, the server reads the whole cluster's objects from etcd to pick a node's. So it
 * does for a version with a limit, before 1.33. A later list must not go back in time. */
static void put_first_query(struct buf *out, struct watcher *watcher)
{
    if (watcher->is_cached && watcher->version.size)
        buf_printf(out, "resourceVersion=%s&resourceVersionMatch=NotOlderThan",
                   buf_text(&watcher->version));
    else
        buf_printf(out, "limit=%d%s", PAGE_ITEMS, watcher->is_cached ? "&resourceVersion=0" : "");
}

/* PAGE is the one before, or NULL. */
static int next_page(struct watcher *watcher, json_t **page)
{
    json_auto_t *before = TAKE_PTR(*page);
    auto_buf struct buf path = {};

    buf_puts(&path, watcher->path);
    if (before)
        buf_printf(&path, "limit=%d&continue=", PAGE_ITEMS);
    else
        put_first_query(&path, watcher);
    put_url_encoded(&path, json_text_at(before, "metadata.continue"));

    const int r = api_call("GET", buf_text(&path), NULL, page, &watcher->error);
    if (r == 0 && !json_object_get(*page, "items"))
        return fail(&watcher->error, -EBADMSG, "the API server's answer is not a list");
    return r;
}

/* Nothing changes until the last page has come, or a failure would look like deletions. */
static int list(struct watcher *watcher)
{
    json_auto_t *items = json_object(), *page = NULL;

    do {
        const int r = next_page(watcher, &page);

        /* The cache cannot reach that version, as after etcd is restored from a backup. */
        if (r == -ETIMEDOUT || r == -ESTALE)
            watcher->version.size = 0;
        if (r < 0)
            return r;
        json_foreach_item(object, json_object_get(page, "items"))
            take_object(watcher, items, object);
    } while (*json_text_at(page, "metadata.continue"));
    watcher->items = EXCHANGE(items, watcher->items);
    watcher->is_listed = true;
    note_version(watcher, page);
    tell_items(watcher);
    return 0;
}

static int take_change(struct watcher *watcher, const char *line, size_t size)
{
    json_auto_t *change = json_loadb(line, size, JSON_ALLOW_NUL, NULL);
    const json_t *object = json_object_get(change, "object");
    const char *type = json_text(change, "type");

    if (!json_is_object(object))
        return fail(&watcher->error, -EBADMSG, "the API server sent a change that is damaged");
    if (streq(type, "ERROR"))
        return api_failure((long)json_count(object, "code"), object, &watcher->error);
    if (streq(type, "DELETED"))
        (void)json_object_del(watcher->items, watcher->key(object));
    if (streq(type, "ADDED") || streq(type, "MODIFIED")) {
        /* A pod that is made just after its policy must not be found free meanwhile. */
        if (watcher->is_slow && EXCHANGE(watcher->is_current, false))
            tell_daemon(json_pack("{sb}", "busy", true));
        take_object(watcher, watcher->items, object);
    }
    note_version(watcher, object);
    return 0;
}

static bool gives_up(struct watcher *watcher)
{
    const sigset_t signals = SIGNAL_SET(RELIST_SIGNAL);

    if (sigtimedwait(&signals, NULL, &(struct timespec){}) > 0) {
        watcher->is_doubted = watcher->is_given_up = true;
        watcher->is_listed = watcher->is_current = false;
    }
    return watcher->is_given_up |= boot_ns() > watcher->heard_ns + SILENCE_NS;
}

static bool take_changes(void *data, long status, struct buf *body)
{
    struct watcher *watcher = data;
    char *line = NULL;
    ssize_t size;

    if (body->size)
        watcher->heard_ns = boot_ns();
    if (gives_up(watcher) || status != 200)
        return !watcher->is_given_up;
    watcher->began_ns = watcher->began_ns ?: boot_ns();
    (void)lines_room(&watcher->changes); /* which drops the lines that were taken */
    buf_put(&watcher->changes.input, body->data, EXCHANGE(body->size, 0));
    if (watcher->changes.input.failed)
        exit(EXIT_UNABLE);
    while (watcher->result == 0 &&
           (size = lines_next(&watcher->changes, MAX_API_BYTES, &line)) != -EAGAIN)
        watcher->result = size >= 0 ? take_change(watcher, line, size)
                                    : fail(&watcher->error, -EFBIG,
                                           "it is over the limit of %u bytes", MAX_API_BYTES);
    tell_items(watcher);
    return watcher->result == 0;
}

static int watch(struct watcher *watcher)
{
    const long seconds = WATCH_S + randombytes_uniform(WATCH_S);
    auto_response struct response response = {};
    auto_buf struct buf path = {};
    struct error error;

    buf_printf(&path, "%swatch=true&allowWatchBookmarks=true&timeoutSeconds=%ld&resourceVersion=%s",
               watcher->path, seconds, buf_text(&watcher->version));
    watcher->result = 0;
    lines_done(&watcher->changes);
    watcher->is_given_up = false;
    watcher->heard_ns = boot_ns();

    const int r = api_send((struct request_to){.url = buf_text(&path),
                                               .timeout_s = seconds + API_TIMEOUT_S,
                                               .take = take_changes,
                                               .data = watcher},
                           &response, &error);
    if (watcher->is_given_up && (watcher->began_ns || watcher->is_doubted))
        return 0;
    if (watcher->result < 0 || r < 0)
        return watcher->result ?: fail(&watcher->error, r, "%s", error.text);

    json_auto_t *status = json_loadb(response.body.data, response.body.size, 0, NULL);
    return response.status == 200 ? 0 : api_failure(response.status, status, &watcher->error);
}

static _Noreturn void follow(struct watcher *watcher)
{
    for (u32 pause_ms = 0;;) {
        watcher->began_ns = 0;

        const int r = (watcher->is_listed ? 0 : list(watcher)) ?: watch(watcher);
        /* What was damaged or too large would come again. */
        if (r == -ESTALE || r == -EBADMSG || r == -EFBIG)
            watcher->is_listed = false;
        if (r < 0 && r != -ESTALE) {
            tell_daemon(json_pack("{so}", "problem", json_lossless(watcher->error.text)));
            watcher->is_current = false;
        }
        if ((r == 0 && watcher->is_given_up) ||
            (watcher->began_ns && boot_ns() > watcher->began_ns + SOUND_NS))
            pause_ms = 0;
        else
            pause_ms =
                pause_ms < LONGEST_PAUSE_MS / 2 ? 2 * pause_ms ?: FIRST_PAUSE_MS : LONGEST_PAUSE_MS;
        (void)usleep((pause_ms - randombytes_uniform(pause_ms / 4)) * 1000);
    }
}

static int run_watcher(struct watcher *watcher)
{
    const sigset_t signals = SIGNAL_SET(RELIST_SIGNAL);

    if (sigprocmask(SIG_BLOCK, &signals, NULL) < 0 || sodium_init() < 0)
        return EXIT_UNABLE;
    follow(watcher);
}

static int run_pods(void)
{
    auto_buf struct buf path = {};

    buf_puts(&path, "/api/v1/pods?fieldSelector=spec.nodeName%3D");
    put_url_encoded(&path, node_name());
    put_url_encoded(&path, ",status.phase!=Succeeded,status.phase!=Failed");
    buf_putc(&path, '&');
    return run_watcher(&(struct watcher){
        .path = buf_text(&path), .key = pod_key, .digest = digest_pod, .is_cached = true});
}

static int run_policies(void)
{
    return run_watcher(&(struct watcher){.path = "/apis/agbpf.dev/v1/toolpolicies?",
                                         .key = policy_key,
                                         .digest = digest_policy,
                                         .is_slow = true});
}

const struct job pods_job = {"pods-helper", .run = run_pods,
                             .rights = MAY_READ_SYSTEM | MAY_CONNECT, .descriptors = {"daemon"}};
const struct job policies_job = {"policies-helper", .run = run_policies,
                                 .rights = MAY_READ_SYSTEM | MAY_CONNECT | MAY_FORK,
                                 .descriptors = {"daemon"}};
