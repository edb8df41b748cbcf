// SPDX-License-Identifier: Apache-2.0
#include "kube/resolver.h"

#include "base/error.h"
#include "base/privilege.h"
#include "base/text.h"
#include "kube/container.h"
#include "kube/document.h"
#include "policy/render.h"
#include "policy/resolve.h"

struct job {
    struct context context;
    json_t *containers, *kept; /* `kept` is what each resolves to now, by cgroup */
    const char *warning;
};

/* Both are what one policy resolved to, so they differ only in their lists of patterns. */
static void unite(json_t *into, json_t *from, bool by_place)
{
    const char *key;
    json_t *part;
    size_t i;

    json_object_foreach(from, key, part) {
        if (json_object_get(into, key))
            unite(json_object_get(into, key), part, streq(key, "rules"));
        else if (json_object_set_new(into, key, json_deep_copy(part)) < 0)
            out_of_memory();
    }

    json_auto_t *present = json_object();
    char digest[SHA256_HEX + 1];
    json_array_foreach(by_place ? NULL : into, i, part)
        if (json_digest(part, digest) < 0 || json_object_set(present, digest, part) < 0)
            out_of_memory();
    json_array_foreach(from, i, part) {
        if (by_place)
            unite(json_array_get(into, i), part, false);
        else if (json_digest(part, digest) < 0 ||
                 (!json_object_get(present, digest) && json_array_append(into, part) < 0))
            out_of_memory();
    }
}

static json_t *resolve_in(struct job *job, const char *text, const json_t *container)
{
    struct context *context = &job->context;
    const struct environment *environment = container_environment(&context->arena, container);

    context->text_bytes = context->patterns = 0;
    context->uses_workspace = false;

    struct policy *policy = load_document(context, text);
    policy_resolve(context, policy, environment);
    if (context->uses_workspace && streq(environment->workspace, "/") &&
        json_optional(container, "name"))
        job->warning =
            arena_printf(&context->arena,
                         "the container %s starts in /, so what %s allows in the workspace is "
                         "allowed nowhere; give it a workingDir",
                         json_text(container, "name"), policy->name);
    return policy_to_json(policy);
}

/* Of the policy with all that it extends, since those can change with a release. */
static const char *identify(struct context *context, const char *text)
{
    json_auto_t *whole = policy_to_json(load_document(context, text));
    char *digest = arena_alloc(&context->arena, SHA256_HEX + 1);

    if (json_digest(whole, digest) < 0)
        out_of_memory();
    return digest;
}

static json_t *resolve_in_all(struct job *job, const char *text)
{
    const char *digest = identify(&job->context, text), *cgroup;
    json_auto_t *united = NULL;
    auto_buf struct buf line = {};
    json_t *container;

    json_object_foreach(job->containers, cgroup, container) {
        json_auto_t *own =
            json_incref(json_object_get(json_object_get(container, "resolved"), digest));

        if (!own && json_object_get(container, "root"))
            own = resolve_in(job, text, container);
        if (own && united)
            unite(united, own, false);
        united = united ?: json_deep_copy(own);
        if (own)
            (void)json_object_set(json_object_get(job->kept, cgroup), digest, own);
        else
            (void)json_object_del(job->kept, cgroup);
    }
    united = united ?: resolve_in(job, text, NULL);
    put_json_line(&line, united);
    return line.failed ? NULL : json_stringn(line.data, line.size - 1);
}

/* One that has ended stays while the kubelet may start it again, and has not yet. */
static bool is_awaited(json_t *containers, const json_t *lasting, const char *name)
{
    const char *cgroup;
    json_t *other;

    json_object_foreach(containers, cgroup, other)
        if (json_object_get(other, "root") && streq(json_text(other, "name"), name))
            return false;
    return json_lists(lasting, name);
}

static void look_into_all(struct job *job, const json_t *lasting)
{
    const char *cgroup;
    json_t *container;
    void *next;

    json_object_foreach(job->containers, cgroup, container)
        if (json_object_get(container, "pid"))
            (void)look_into_container(container);
    json_object_foreach_safe(job->containers, next, cgroup, container)
    {
        if (json_object_get(container, "root") ||
            is_awaited(job->containers, lasting, json_text(container, "name")))
            (void)json_object_set_new(job->kept, cgroup, json_object());
        else
            (void)json_object_del(job->containers, cgroup);
    }
}

static json_t *containers_to_keep(const struct job *job)
{
    json_t *containers = json_object(), *resolved;
    const char *cgroup;

    json_object_foreach(job->kept, cgroup, resolved) {
        const json_t *container = json_object_get(job->containers, cgroup);

        (void)json_object_set_new(
            containers, cgroup,
            json_pack("{sO sO* sO sO}", "id", json_object_get(container, "id"), "name",
                      json_object_get(container, "name"), "world",
                      json_object_get(container, "world"), "resolved", resolved));
    }
    return containers;
}

int run_resolve_helper(void)
{
    json_auto_t *given = json_loadfd(STDIN_FILENO, 0, NULL), *kept = json_object(),
                *texts = json_object();
    struct job job = {.containers = json_object_get(given, "containers"), .kept = kept};
    const char *name;
    json_t *text;

    limit_policy_work();
    look_into_all(&job, json_object_get(given, "lasting"));
    if (give_up_root_but_for_reading() < 0)
        return EXIT_UNABLE;
    json_object_foreach(json_object_get(given, "policies"), name, text)
        if (json_is_string(text) &&
            json_object_set_new(texts, name, resolve_in_all(&job, json_string_value(text))) < 0)
            out_of_memory();

    json_auto_t *reply = job.context.errors
                             ? json_pack("{so}", "error", errors_to_json(&job.context))
                             : json_pack("{sO so ss*}", "policies", texts, "containers",
                                         containers_to_keep(&job), "warning", job.warning);
    print_json_line(reply);
    context_done(&job.context);
    return 0;
}
