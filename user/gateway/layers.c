// SPDX-License-Identifier: Apache-2.0
/* The policies that enclose the agent. */
#include "gateway/gateway.h"

#include "policy/compile/evaluate.h"
#include "policy/lang/destination.h"
#include "policy/lang/parse.h"

static struct layer parse_layer(const json_t *text)
{
    struct context *context = &gateway.context;

    context->text_bytes = context->patterns = 0;

    const struct policy *policy =
        policy_parse(context, json_string_value(text) ?: "", json_string_length(text));
    gateway.idle_ns = gateway.idle_ns ?: policy->gateway.idle_ns;
    gateway.is_lossless |= policy->lossless;
    return (struct layer){http_policy_of(context, policy), NULL};
}

bool take_policies(json_t *update)
{
    struct context *context = &gateway.context;
    struct gateway_caller *own = gateway.caller = &gateway.own;

    context_done(context);
    *context = (struct context){};
    memset(&own->layers, 0, sizeof(own->layers));
    json_decref(EXCHANGE(gateway.update, json_incref(update)));
    gateway.revision++;
    gateway.idle_ns = 0;
    gateway.is_lossless = false;
    json_foreach_item(text, json_object_get(update, "policies"))
        vec_push(&context->arena, &own->layers, parse_layer(text));
    gateway.idle_ns = gateway.idle_ns ?: DEFAULT_IDLE_NS;
    gateway.daemon.backend.gone |=
        context->errors || !own->layers.count || own->layers.count > MAX_LAYERS;
    return !gateway.daemon.backend.gone;
}

static void derive_secret(struct gateway_caller *caller, const char *seed, const char *name)
{
    (void)sha256_printf(caller->secret, "stand-ins %s %s", seed, name);
}

/* The policies of a gateway that has callers never change. */
bool take_callers(const char *seed)
{
    struct arena *arena = &gateway.context.arena;

    derive_secret(&gateway.own, seed, "");
    json_foreach_index(i, listed, json_object_get(gateway.front, "callers")) {
        struct gateway_caller *caller =
            vec_push(arena, &gateway.callers, (struct gateway_caller){.number = i + 1});

        (void)snprintf(caller->key, sizeof(caller->key), "%s", json_text(listed, "key"));
        derive_secret(caller, seed, json_text(listed, "name"));
        if (json_optional(listed, "policy"))
            vec_push(arena, &caller->layers, parse_layer(json_object_get(listed, "policy")));
        vec_push(arena, &caller->layers, gateway.own.layers.items[0]);
    }
    return !gateway.context.errors;
}

static json_t *for_caller(json_t *request)
{
    if (gateway.caller->number)
        set_member(request, "caller", json_integer(gateway.caller->number));
    return must_have(request);
}

json_t *ask_daemon_for_caller(json_t *request)
{
    return gateway.daemon.backend.ask(&gateway.daemon.backend, for_caller(request));
}

void tell_daemon_for_caller(json_t *request)
{
    wire_put(&gateway.daemon.wire, for_caller(request));
}

json_t *ask_under_policies(json_t *request)
{
    (void)json_object_set(request, "stamp", json_object_get(gateway.update, "stamp"));

    json_auto_t *reply = ask_daemon_for_caller(request);
    if (!reply || (json_object_get(reply, "policies") && !take_policies(reply)))
        _exit(EXIT_UNABLE);
    return json_object_get(reply, "policies") ? NULL : json_incref(reply);
}

bool any_layer_covers(const struct site *site, const char *address)
{
    vec_foreach(layer, &gateway.caller->layers)
        if (covers_site(layer->http, site, address))
            return true;
    return false;
}

bool is_a_proxy(const struct site *site, const char *address)
{
    vec_foreach(layer, &gateway.caller->layers)
        if (lists_site(&layer->http->proxies, site))
            return true;
    return false;
}

static const struct compiled *compile_network(const struct policy *source)
{
    struct context *context = &gateway.context;
    struct policy *policy = policy_new(context, source->source);

    policy->agent = source->agent;
    policy->defaults[OP_CONNECT] = source->defaults[OP_CONNECT];
    vec_foreach(rule, &source->rules) {
        struct rule copy = *rule;

        memset(copy.covers, 0, sizeof(copy.covers));
        copy.covers[OP_CONNECT] = rule->covers[OP_CONNECT];
        vec_push(&context->arena, &policy->rules, copy);
    }
    return compile_quietly(context, policy);
}

static strings marks_among(struct arena *arena, const struct policy *policy, const json_t *ids)
{
    strings marks = {};

    vec_foreach(rule, &policy->rules)
        for (int i = 0; i < 2; i++)
            vec_foreach(mark, i ? &rule->when.marks : &rule->unless.marks)
                if (json_lists(ids, arena_printf(arena, "%llx", name_id(mark->text))))
                    vec_push(arena, &marks, mark->text);
    return marks;
}

static u32 rule_in_layer(struct layer *layer, const struct site *site, struct caller caller,
                         const json_t *marks)
{
    auto_arena struct arena arena = {};
    struct destination to;
    u8 key[ADDRESS_KEY_BYTES];

    layer->network = layer->network ?: compile_network(layer->http->source);
    if (!layer->network || parse_destination(site->host, &to))
        return FLOOR_RULING(FLOOR_FAULT);
    caller.marks = marks_among(&arena, layer->http->source, marks);
    if (is_named(&to))
        return evaluate_named(&layer->network->tables, &caller, &to.host, site->port);
    return evaluate_net(&layer->network->tables, &caller, key, address_key(&to, site->port, key),
                        OP_CONNECT);
}

u32 rule_on_connecting(const struct site *site, const char *program, u32 uid)
{
    json_auto_t *reply = NULL;
    u32 ruling = RULING(VERDICT_ALLOW, RULE_DEFAULT);

    while (!(reply = ask_under_policies(json_pack("{ss}", "do", "marks")))) {
    }
    for (size_t i = 0; i < gateway.caller->layers.count; i++)
        if (!gateway.caller->layers.items[i].http->source->audit)
            ruling = stricter_ruling(
                ruling, rule_in_layer(&gateway.caller->layers.items[i], site,
                                      (struct caller){program, .uid = uid},
                                      json_array_get(json_object_get(reply, "marks"), i)));
    return ruling;
}
