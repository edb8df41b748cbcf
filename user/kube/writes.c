// SPDX-License-Identifier: Apache-2.0
#include "kube/writes.h"

#include "base/proc.h"
#include "base/time.h"
#include "kube/api.h"
#include "kube/objects.h"

#define ATTEMPTS 3

static int finish(int result, const struct error *error)
{
    if (result < 0)
        say("%s", error->text);
    return result < 0 ? EXIT_UNABLE : 0;
}

/* Its name follows from what it says, so of all the nodes that find a policy bad, one is heard. */
static void complete_event(json_t *event)
{
    char digest[SHA256_HEX + 1] = "";
    auto_buf struct buf now = {};

    (void)json_digest(event, digest);
    put_time(&now, wall_ns());
    (void)json_object_update_new(
        event, json_pack("{ss ss s{so} ss si ss ss s{ss ss}}", "apiVersion", "v1", "kind", "Event",
                         "metadata", "name", json_sprintf("agbpf-%.32s", digest), "type", "Warning",
                         "count", 1, "firstTimestamp", buf_text(&now), "lastTimestamp",
                         buf_text(&now), "source", "component", "agbpf", "host", node_name()));
}

static int run_event(void)
{
    json_auto_t *event = json_loadfd(STDIN_FILENO, 0, NULL);
    auto_buf struct buf path = {};
    struct error error;
    int r = -EAGAIN;

    buf_puts(&path, "/api/v1/namespaces/");
    put_url_encoded(&path, json_optional(json_object_get(event, "involvedObject"), "namespace")
                               ?: "default");
    buf_puts(&path, "/events");
    complete_event(event);
    for (unsigned attempt = 0; attempt < ATTEMPTS && r < 0 && r != -EEXIST; attempt++) {
        (void)sleep(attempt);
        r = api_call("POST", buf_text(&path), event, NULL, &error);
    }
    return finish(r == -EEXIST ? 0 : r, &error);
}

static int annotate(const char *collection, const json_t *pod, struct error *error)
{
    json_auto_t *patch =
        json_pack("{s{s{ss}}}", "metadata", "annotations", UNINSTALL_ANNOTATION, "true");
    auto_buf struct buf path = {};

    buf_printf(&path, "%s/", collection);
    put_url_encoded(&path, json_text_at(pod, "metadata.name"));
    return api_call("PATCH", buf_text(&path), patch, NULL, error);
}

static int annotate_page(const char *collection, struct buf *token, struct error *error)
{
    json_auto_t *page = NULL;
    auto_buf struct buf path = {};

    buf_printf(&path, "%s?limit=100&labelSelector=", collection);
    put_url_encoded(&path, OWN_LABEL "=agbpf");
    buf_printf(&path, "&continue=%s", buf_text(token));

    int r = api_call("GET", buf_text(&path), NULL, &page, error);
    json_foreach_item(pod, json_object_get(page, "items"))
        r = r ?: annotate(collection, pod, error);
    token->size = 0;
    put_url_encoded(token, json_text_at(page, "metadata.continue"));
    return r;
}

static int run_uninstall(void)
{
    auto_free char *namespace = own_namespace();
    auto_buf struct buf collection = {}, token = {};
    struct error error = {"this is not a pod with a service account"};
    int r = namespace ? 0 : -ENOENT;

    buf_printf(&collection, "/api/v1/namespaces/%s/pods", namespace ?: "");
    for (bool more = true; r == 0 && more; more = token.size)
        r = annotate_page(buf_text(&collection), &token, &error);
    return finish(r, &error);
}

const struct job event_job = {"event-helper", .run = run_event,
                              .rights = MAY_READ_SYSTEM | MAY_CONNECT, .patience_s = 30,
                              .outlives_daemon = true};
const struct job uninstall_job = {"uninstall-helper", .run = run_uninstall,
                                  .rights = MAY_READ_SYSTEM | MAY_CONNECT, .outlives_daemon = true};
