// SPDX-License-Identifier: Apache-2.0
#include "kube/resolver.h"

#include "base/error.h"
#include "base/privilege.h"
#include "base/text.h"
#include "kube/container.h"
#include "kube/document.h"
#include "kube/layers.h"
#include "kube/merge.h"
#include "policy/render.h"
#include "policy/resolve.h"

struct job {
    struct context context;
    json_t *containers, *kept; /* `kept` is what each resolves to now, by cgroup */
    const char *warning;
};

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
    return TAKE_PTR(united) ?: resolve_in(job, text, NULL);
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
                *documents = json_object();
    struct job job = {.containers = json_object_get(given, "containers"), .kept = kept};
    const char *name;
    json_t *text;

    limit_policy_work();
    look_into_all(&job, json_object_get(given, "lasting"));
    if (give_up_root_but_for_reading() < 0)
        return EXIT_UNABLE;
    json_object_foreach(json_object_get(given, "policies"), name, text)
        if (json_is_string(text) &&
            json_object_set_new(documents, name, resolve_in_all(&job, json_string_value(text))) < 0)
            out_of_memory();

    json_auto_t *layers =
        job.context.errors ? NULL : fit_into_layers(documents, json_object_get(given, "groups"));
    if (!layers && !job.context.errors)
        report(&job.context, (struct position){},
               "%zu policies select it, and their marks or modes keep them from sharing %d layers",
               json_object_size(documents), MAX_LAYERS);

    json_auto_t *reply = layers ? json_pack("{sO so ss*}", "layers", layers, "containers",
                                            containers_to_keep(&job), "warning", job.warning)
                                : json_pack("{so}", "error", errors_to_json(&job.context));
    print_json_line(reply);
    context_done(&job.context);
    return 0;
}
