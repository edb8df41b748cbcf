// SPDX-License-Identifier: Apache-2.0
#include "models/detectors.h"

#include "base/text.h"

#include <strings.h>

const struct model_detector detectors[DETECTOR_COUNT] = {
    [DETECT_INJECTION] = {"injection", "Horizon-Labs/prompt-injection-guard-small",
                          TEXTS("injection", "jailbreak", "malicious")},
    [DETECT_TOXICITY] = {"toxicity", "minuva/MiniLMv2-toxic-jigsaw-onnx",
                         TEXTS("toxic", "toxicity", "severe_toxic", "severe_toxicity", "obscene",
                               "threat", "insult", "identity_hate", "identity_attack",
                               "sexual_explicit")},
    [DETECT_PERSON] = {"person", "onnx-community/bert-small-pii-detection-ONNX",
                       TEXTS("per", "person", "name", "first_name", "last_name", "givenname",
                             "surname")},
    [DETECT_UNGROUNDED] = {"ungrounded", "Horizon-Labs/hallucination-guard-small",
                           TEXTS("supported", "entailment")},
};

const struct model_detector *detector_named(const char *kind)
{
    for (int id = 0; id < DETECTOR_COUNT; id++)
        if (strcasecmp(kind, detectors[id].kind) == 0)
            return &detectors[id];
    return NULL;
}

static const struct model_file *file_at(const model_files *files, const char *path)
{
    vec_foreach(file, files)
        if (streq(file->path, path))
            return file;
    return NULL;
}

static int find_graph(const model_files *files, const struct model_file **ret, struct error *error)
{
    static const char *const usual[] = {"onnx/model_quantized.onnx", "model_quantized.onnx",
                                        "onnx/model.onnx", "model.onnx"};
    auto_buf struct buf all = {};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if ((*ret = file_at(files, usual[i])))
            return 0;
    vec_foreach(file, files)
        if (ends_with(file->path, ".onnx")) {
            buf_printf(&all, "%s%s", count++ ? ", " : "", file->path);
            *ret = file;
        }
    if (count > 1)
        return fail(error, -EINVAL, "choose one of its graphs with --include: %s", buf_text(&all));
    return *ret ? 0 : fail(error, -ENOENT, "it has no .onnx file, which a detector needs");
}

int find_parts(struct arena *arena, const model_files *files,
               const struct model_file *ret[static PART_COUNT], struct error *error)
{
    const int r = find_graph(files, &ret[PART_GRAPH], error);

    if (r < 0)
        return r;

    const char *graph = ret[PART_GRAPH]->path, *slash = strrchr(graph, '/');
    for (int part = PART_TOKENIZER; part < PART_COUNT; part++) {
        const char *name = part == PART_CONFIG ? "config.json" : "tokenizer.json",
                   *beside = arena_printf(arena, "%.*s%s", slash ? (int)(slash + 1 - graph) : 0,
                                          graph, name);

        if (!(ret[part] = file_at(files, beside) ?: file_at(files, name)))
            return fail(error, -ENOENT, "it has no %s, which a detector needs", name);
    }
    return 0;
}
