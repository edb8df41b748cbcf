// SPDX-License-Identifier: Apache-2.0
/* The bill of materials as SPDX 3.0.1, made from its CycloneDX so that the two cannot differ. */
#include "artifact/bom.h"

#include "base/arena.h"
#include "base/text.h"

#define CREATION "_:creation"
#define UNKNOWN "NOASSERTION"
#define UNKNOWN_LICENSE "expandedlicensing_NoAssertionLicense"

struct graph {
    struct arena arena;
    const char *serial, *created;
    json_t *elements, *ids;
};

/* Releases MEMBERS, and returns the element's id. */
static const char *add(struct graph *graph, const char *type, json_t *members)
{
    const char *id =
        arena_printf(&graph->arena, "%s#%zu", graph->serial, json_array_size(graph->ids));
    json_t *element = json_pack("{ss ss ss}", "type", type, "spdxId", id, "creationInfo", CREATION);

    if (json_object_update_new(element, members) < 0)
        out_of_memory();
    append_item(graph->elements, element);
    append_item(graph->ids, json_string(id));
    return id;
}

static void relate(struct graph *graph, const char *from, const char *type, json_t *to)
{
    (void)add(graph, "Relationship",
              json_pack("{ss ss so}", "from", from, "relationshipType", type, "to", to));
}

static json_t *extension_of(const json_t *properties)
{
    json_t *entries = json_array();

    json_foreach_item(property, properties)
        append_item(entries, json_pack("{ss ss ss}", "type", "extension_CdxPropertyEntry",
                                       "extension_cdxPropName", json_text(property, "name"),
                                       "extension_cdxPropValue", json_text(property, "value")));
    return json_pack("[{ss so}]", "type", "extension_CdxPropertiesExtension",
                     "extension_cdxProperty", entries);
}

/* A service has no type. */
static const char *purpose_of(const char *type)
{
    return streq(type, "machine-learning-model") ? "model"
           : streq(type, "data")                 ? "configuration"
           : *type                               ? type
                                                 : "other";
}

/* The AI profile demands all of these of a model. The log knows few of them. */
static const char *add_model(struct graph *graph, json_t *members, const char *hex)
{
    (void)json_object_update_missing_new(
        members, json_pack("{ss ss ss ss ss}", "releaseTime", graph->created, "suppliedBy",
                           json_string_value(json_array_get(graph->ids, 1)),
                           "software_downloadLocation", UNKNOWN, "software_packageVersion",
                           hex ? arena_printf(&graph->arena, "sha256:%s", hex) : UNKNOWN, "comment",
                           "Its release time is not known. The profile demands one, so that of "
                           "this document stands in."));

    const char *id = add(graph, "ai_AIPackage", members);
    relate(graph, id, "hasDeclaredLicense", json_pack("[s]", UNKNOWN_LICENSE));
    relate(graph, id, "hasConcludedLicense", json_pack("[s]", UNKNOWN_LICENSE));
    return id;
}

static const char *add_component(struct graph *graph, const json_t *component,
                                 const json_t *properties)
{
    const char *purpose = purpose_of(json_text(component, "type")),
               *hex = json_optional(json_array_get(json_object_get(component, "hashes"), 0),
                                    "content");
    json_t *members = json_pack(
        "{ss ss ss* so* so}", "name", json_text(component, "name"), "software_primaryPurpose",
        purpose, "software_packageVersion", json_optional(component, "version"), "verifiedUsing",
        hex ? json_pack("[{ss ss ss}]", "type", "Hash", "algorithm", "sha256", "hashValue", hex)
            : NULL,
        "extension", extension_of(properties));

    return streq(purpose, "model") ? add_model(graph, members, hex)
                                   : add(graph, "software_Package", members);
}

static const char *add_agent(struct graph *graph, const json_t *cyclonedx)
{
    static const char *const lists[] = {"components", "services"};
    const json_t *metadata = json_object_get(cyclonedx, "metadata");
    const char *agent = add_component(graph, json_object_get(metadata, "component"),
                                      json_object_get(metadata, "properties"));
    json_auto_t *parts = json_array();

    for (size_t list = 0; list < COUNT_OF(lists); list++)
        json_foreach_item(each, json_object_get(cyclonedx, lists[list]))
            append_item(parts, json_string(add_component(graph, each,
                                                         json_object_get(each, "properties"))));
    if (json_array_size(parts))
        relate(graph, agent, "dependsOn", json_incref(parts));
    return agent;
}

json_t *bom_as_spdx(const json_t *cyclonedx)
{
    struct graph graph = {
        {}, json_text(cyclonedx, "serialNumber"), NULL, json_array(), json_array()};

    /* To the second. */
    graph.created =
        arena_printf(&graph.arena, "%.19sZ", json_text_at(cyclonedx, "metadata.timestamp"));

    const char *author =
        add(&graph, "SoftwareAgent", json_pack("{ss}", "name", "agbpf " AGBPF_VERSION));
    (void)add(&graph, "Organization", json_pack("{ss}", "name", UNKNOWN));

    const char *agent = add_agent(&graph, cyclonedx);
    const char *bill = add(&graph, "software_Sbom",
                           json_pack("{s[s] so s[s]}", "rootElement", agent, "element",
                                     json_copy(graph.ids), "software_sbomType", "deployed"));
    (void)add(&graph, "SpdxDocument",
              json_pack("{s[s] so s[ssss]}", "rootElement", bill, "element", json_copy(graph.ids),
                        "profileConformance", "core", "software", "ai", "extension"));
    (void)json_array_insert_new(graph.elements, 0,
                                json_pack("{ss ss ss ss s[s]}", "type", "CreationInfo", "@id",
                                          CREATION, "specVersion", "3.0.1", "created",
                                          graph.created, "createdBy", author));
    json_decref(graph.ids);
    arena_done(&graph.arena);
    return json_pack("{ss so}", "@context", "https://spdx.org/rdf/3.0.1/spdx-context.jsonld",
                     "@graph", graph.elements);
}
