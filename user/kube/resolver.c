// SPDX-License-Identifier: Apache-2.0
#include "kube/resolver.h"

#include "base/text.h"
#include "kube/container.h"
#include "kube/document.h"
#include "kube/layers.h"
#include "kube/merge.h"
#include "policy/lang/render.h"
#include "policy/resolve/resolve.h"

struct resolution {
    struct context context;
    json_t *containers, *kept; /* `kept` is what each resolves to now, by cgroup */
    const char *warning;
};

static json_t *resolve_in(struct resolution *work, const char *text, const json_t *container)
{
    struct context *context = &work->context;
    const struct environment *environment = container_environment(&context->arena, container);

    context->text_bytes = context->patterns = 0;
    context->uses_workspace = false;

    struct policy *policy = load_document(context, text);
    policy_resolve(context, policy, environment);
    if (context->uses_workspace && streq(environment->workspace, "/") &&
        json_optional(container, "name"))
        work->warning =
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

static json_t *resolve_in_all(struct resolution *work, const char *text)
{
    const char *digest = identify(&work->context, text);
    json_auto_t *united = NULL;

    json_foreach_member(cgroup, container, work->containers) {
        json_auto_t *own =
            json_incref(json_object_get(json_object_get(container, "resolved"), digest));

        if (!own && json_object_get(container, "root"))
            own = resolve_in(work, text, container);
        if (own && united)
            unite(united, own, false);
        united = united ?: json_deep_copy(own);
        if (own)
            (void)json_object_set(json_object_get(work->kept, cgroup), digest, own);
        else
            (void)json_object_del(work->kept, cgroup);
    }
    return TAKE_PTR(united) ?: resolve_in(work, text, NULL);
}

/* One that has ended stays while the kubelet may start it again, and has not yet. */
static bool is_awaited(json_t *containers, const json_t *lasting, const char *name)
{
    json_foreach_member(cgroup, other, containers)
        if (json_object_get(other, "root") && streq(json_text(other, "name"), name))
            return false;
    return json_lists(lasting, name);
}

static void look_into_all(struct resolution *work, const json_t *lasting)
{
    const char *cgroup;
    json_t *container;
    void *next;

    json_object_foreach(work->containers, cgroup, container)
        if (json_object_get(container, "pid"))
            (void)look_into_container(container);
    json_object_foreach_safe(work->containers, next, cgroup, container)
    {
        if (json_object_get(container, "root") ||
            is_awaited(work->containers, lasting, json_text(container, "name")))
            (void)json_object_set_new(work->kept, cgroup, json_object());
        else
            (void)json_object_del(work->containers, cgroup);
    }
}

static json_t *containers_to_keep(const struct resolution *work)
{
    json_t *containers = json_object();

    json_foreach_member(cgroup, resolved, work->kept) {
        const json_t *container = json_object_get(work->containers, cgroup);

        (void)json_object_set_new(
            containers, cgroup,
            json_pack("{sO sO* sO sO}", "id", json_object_get(container, "id"), "name",
                      json_object_get(container, "name"), "world",
                      json_object_get(container, "world"), "resolved", resolved));
    }
    return containers;
}

static json_t *given;
static struct resolution resolution;

/* The daemon wrote what is parsed here; the policies in it are only strings. */
static int open_containers(void)
{
    given = json_loadfd(STDIN_FILENO, 0, NULL);
    resolution = (struct resolution){.containers = json_object_get(given, "containers"),
                                     .kept = json_object()};
    limit_policy_work();
    look_into_all(&resolution, json_object_get(given, "lasting"));
    return 0;
}

static int run_resolve(void)
{
    struct resolution *work = &resolution;
    json_auto_t *documents = json_object();

    json_foreach_member(name, text, json_object_get(given, "policies"))
        if (json_is_string(text) &&
            json_object_set_new(documents, name, resolve_in_all(work, json_string_value(text))) < 0)
            out_of_memory();

    json_auto_t *layers =
        work->context.errors ? NULL : fit_into_layers(documents, json_object_get(given, "groups"));
    if (!layers && !work->context.errors)
        report(&work->context, (struct position){},
               "%zu policies select it, and their marks or modes keep them from sharing %d layers",
               json_object_size(documents), MAX_LAYERS);

    print_new_json_line(layers ? json_pack("{sO so ss*}", "layers", layers, "containers",
                                           containers_to_keep(work), "warning", work->warning)
                               : json_pack("{so}", "error", errors_to_json(&work->context)));
    context_done(&work->context);
    return 0;
}

const struct job resolve_job = {"resolve-helper", open_containers, run_resolve,
                                .rights = MAY_READ_ALL | MAY_LOOK_UP};
