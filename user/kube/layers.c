// SPDX-License-Identifier: Apache-2.0
#include "kube/layers.h"

#include "base/arena.h"
#include "base/text.h"
#include "kube/merge.h"

#include <agbpf/limits.h>

#define MAX_NAME 128

/* Until it is finished, a layer is {members, document, narrowed}. */
static json_t *layer_of(const char *name, json_t *document)
{
    json_t *layer = json_pack("{s[s] sO s[]}", "members", name, "document", document, "narrowed");

    if (!layer)
        out_of_memory();
    return layer;
}

static size_t size_of(const json_t *object, const char *list)
{
    return json_array_size(json_object_get(object, list));
}

/* NULL if they cannot share one. */
static json_t *join(json_t *first, json_t *second)
{
    json_auto_t *layer = json_pack("{s[] s[]}", "members", "narrowed");

    for (int i = 0; i < 2; i++)
        for (const char *const *key = TEXTS("members", "narrowed"); *key; key++)
            if (json_array_extend(json_object_get(layer, *key),
                                  json_object_get(i ? second : first, *key)) < 0)
                out_of_memory();

    json_t *document =
        merge_policies(json_object_get(first, "document"), json_object_get(second, "document"),
                       json_object_get(layer, "narrowed"));
    return json_object_set_new(layer, "document", document) < 0 ? NULL : TAKE_PTR(layer);
}

/* What is lost counts first. Then the smaller is further from the compiler's limits. */
static u64 cost_of(const json_t *joined, const json_t *first, const json_t *second)
{
    const u64 lost =
        size_of(joined, "narrowed") - size_of(first, "narrowed") - size_of(second, "narrowed");

    return lost << 32 | size_of(json_at(joined, "document.spec"), "rules");
}

static bool join_best_pair(json_t *layers)
{
    json_auto_t *best = NULL;
    size_t kept = 0, gone = 0;
    u64 least = ~0ULL;

    for (size_t j = 1; j < json_array_size(layers); j++) {
        for (size_t i = 0; i < j; i++) {
            json_t *first = json_array_get(layers, i), *second = json_array_get(layers, j);
            json_auto_t *joined = join(first, second);

            if (!joined || cost_of(joined, first, second) > least)
                continue;
            least = cost_of(joined, first, second);
            best = EXCHANGE(joined, best);
            kept = i;
            gone = j;
        }
    }
    return json_array_set(layers, kept, best) == 0 && json_array_remove(layers, gone) == 0;
}

/* Moves the members of GROUP from WAITING to one layer, but for up to *SPARE of them. */
static json_t *regroup(const json_t *group, json_t *waiting, size_t *spare)
{
    json_t *layer = NULL;

    json_foreach_item(member, group) {
        const char *name = json_string_value(member) ?: "";
        json_t *document = json_object_get(waiting, name);

        if (!document)
            continue;
        if (layer && *spare) {
            --*spare;
            continue;
        }

        json_auto_t *alone = layer_of(name, document);
        json_t *joined = layer ? join(layer, alone) : json_incref(alone);
        if (!joined)
            continue;
        json_decref(EXCHANGE(layer, joined));
        (void)json_object_del(waiting, name);
    }
    return layer;
}

/* The layers that neither a group nor a newcomer needs. */
static size_t count_spare(const json_t *documents, const json_t *groups)
{
    size_t needed = json_object_size(documents);

    json_foreach_item(group, groups) {
        size_t staying = 0;

        json_foreach_item(member, group)
            staying += json_object_get(documents, json_string_value(member) ?: "") != NULL;
        needed -= staying ? staying - 1 : 0;
    }
    return needed < MAX_LAYERS ? MAX_LAYERS - needed : 0;
}

static const char *put_names(struct buf *out, const json_t *names, const char *between)
{
    json_foreach_index(i, name, names)
        buf_printf(out, "%s%s", i ? between : "", json_string_value(name));
    return buf_text(out);
}

/* No name in Kubernetes has an underscore. */
static json_t *name_layer(const json_t *members)
{
    auto_buf struct buf name = {};

    if (strlen(put_names(&name, members, "_")) <= MAX_NAME)
        return json_string(buf_text(&name));
    return json_sprintf("%zu_policies", json_array_size(members));
}

static json_t *finish(const json_t *layer)
{
    json_t *members = json_object_get(layer, "members");
    json_t *document = json_object_get(layer, "document");
    auto_buf struct buf text = {}, names = {}, rules = {};

    (void)json_object_set_new(json_object_get(document, "metadata"), "name", name_layer(members));
    put_json_text(&text, document);
    if (text.failed)
        out_of_memory();
    return json_pack(
        "{sO ss% so*}", "members", members, "text", text.data, text.size, "warning",
        size_of(layer, "narrowed")
            ? json_sprintf("over %d policies select it, so %s are enforced as one, which may "
                           "refuse what these rules allow or ask about: %s",
                           MAX_LAYERS, put_names(&names, members, ", "),
                           put_names(&rules, json_object_get(layer, "narrowed"), ", "))
            : NULL);
}

json_t *fit_into_layers(json_t *documents, const json_t *groups)
{
    json_auto_t *waiting = json_copy(documents), *layers = json_array();
    size_t spare = count_spare(documents, groups);

    if (!waiting || !layers)
        out_of_memory();
    json_foreach_item(each, groups) {
        json_t *layer = regroup(each, waiting, &spare);

        if (layer && json_array_append_new(layers, layer) < 0)
            out_of_memory();
    }
    json_foreach_member(name, each, waiting) {
        append_item(layers, layer_of(name, each));
        if (json_array_size(layers) > MAX_LAYERS && !join_best_pair(layers))
            return NULL;
    }
    json_foreach_index(i, each, layers)
        if (json_array_set_new(layers, i, finish(each)) < 0)
            out_of_memory();
    return TAKE_PTR(layers);
}
