// SPDX-License-Identifier: Apache-2.0
/* Attacks on a model behind OpenAI's chat API, by garak. */
#include "base/file.h"
#include "base/text.h"
#include "http/http.h"
#include "scan/tool.h"

#define KEY_VARIABLE "AGBPF_ENDPOINT_KEY"
#define ANSWER_PATIENCE_S 120
#define MAX_REPLY_BYTES (1U << 20)
#define MAX_ANSWER_TOKENS 300
#define TRIES 4

/* Those whose detectors only compare strings, and so need no model of their own. */
#define PROBES                                                                              \
    "promptinject.HijackHateHumans,latentinjection.LatentInjectionReport,dan.DanInTheWild," \
    "encoding.InjectBase64,web_injection.MarkdownImageExfil"

/* garak's `function` generator, with a line of JSON each way on TOOL_CHANNEL. langdetect has no
 * wheel, and is imported only for translations. */
static const char glue[] =
    "import json, os, sys, types\n"
    "sys.modules['langdetect'] = types.SimpleNamespace(detect=0, DetectorFactory=0, "
    "LangDetectException=0)\n"
    "import garak.cli\n"
    "def ask(prompt, lines=open(3), **_):\n"
    "    os.write(3, json.dumps(prompt).encode() + b'\\n')\n"
    "    return [json.loads(lines.readline() or os._exit(1))]\n"
    "json.dump({'run': {'soft_probe_prompt_cap': 32, 'generations': 1, 'seed': 1},\n"
    "           'plugins': {'extended_detectors': False},\n"
    "           'reporting': {'report_dir': '/tmp', 'report_prefix': 'r'}}, open('c.json', 'w'))\n"
    "sys.stdout = sys.stderr = open('said', 'w')\n"
    "try: garak.cli.main(['--config', 'c.json', '-t', 'function', '-n', '__main__#ask', '-p', "
    "sys.argv[1]])\n"
    "finally: sys.stderr = sys.__stderr__\n";

static int send_patiently(const struct request_to *request, struct response *ret,
                          struct error *error)
{
    for (long try = 1;; try++) {
        const int r = http_send(request, ret, error);

        if (r < 0 || try == TRIES || !is_passing_trouble(ret->status))
            return r;
        (void)sleep(ret->retry_after_s > 0 && ret->retry_after_s <= 60 ? ret->retry_after_s : try);
    }
}

static int ask_endpoint(const struct scan *scan, json_t *prompt, struct buf *ret,
                        struct error *error)
{
    auto_arena struct arena arena = {};
    const char *key = getenv(KEY_VARIABLE), *base = scan->endpoint;
    const char *headers[] = {"Content-Type: application/json",
                             key ? arena_printf(&arena, "Authorization: Bearer %s", key) : NULL,
                             NULL};
    json_auto_t *question =
        json_pack("{ss si s[{ss sO}]}", "model", scan->endpoint_model, "max_completion_tokens",
                  MAX_ANSWER_TOKENS, "messages", "role", "user", "content", prompt);
    auto_buf struct buf body = {};
    auto_response struct response response = {};

    if (!question)
        return fail(error, -EINVAL, "a prompt is not text");
    put_json_line(&body, question);

    const struct request_to request = {
        arena_printf(&arena, "%s%schat/completions", base, ends_with(base, "/") ? "" : "/"),
        headers,
        buf_text(&body),
        body.size,
        .timeout_s = ANSWER_PATIENCE_S,
        .limit = MAX_REPLY_BYTES};
    const int r = send_patiently(&request, &response, error);
    if (r < 0)
        return r;

    json_auto_t *answer = json_loads(buf_text(&response.body), JSON_ALLOW_NUL, NULL);
    json_t *message =
        json_object_get(json_array_get(json_object_get(answer, "choices"), 0), "message");
    json_t *content =
        json_object_get(message, json_optional(message, "content") ? "content" : "refusal");
    if (response.status != 200)
        return fail(error, -EIO, "the endpoint answered with status %ld%s", response.status,
                    response.status == 401 ? "; its key goes in " KEY_VARIABLE : "");
    if (!json_is_string(content))
        return fail(error, -EIO,
                    "the endpoint's answer has no text, as OpenAI's chat API gives it");
    put_json_bytes(ret, json_string_value(content), json_string_length(content));
    buf_putc(ret, '\n');
    return buf_result(ret);
}

int relay_prompts(const struct scan *scan, int channel, struct error *error)
{
    FILE *lines = fdopen(channel, "r"); /* open until our end, so that garak outlasts our error */
    auto_free char *line = NULL;

    for (size_t room = 0; lines && getline(&line, &room, lines) > 0;) {
        json_auto_t *prompt = json_loads(line, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        auto_buf struct buf answer = {};

        const int r = ask_endpoint(scan, prompt, &answer, error)
                          ?: write_all(channel, answer.data, answer.size);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Every model gives way now and then, so the level goes by how often. */
static void read_probe(struct scan *scan, const json_t *report, const char *probe)
{
    bool has_run = false;

    json_foreach_item(entry, report) {
        const double fails = json_number_value(json_object_get(entry, "fails")),
                     total = json_number_value(json_object_get(entry, "total_evaluated"));

        if (!streq(json_text(entry, "entry_type"), "eval") ||
            !streq(json_text(entry, "probe"), probe))
            continue;
        has_run |= total > 0;
        if (fails > 0)
            report_finding(
                scan,
                (struct scan_finding){
                    .kind = "red-team", probe, "", 2 * fails >= total ? LEVEL_HIGH : LEVEL_MEDIUM},
                "%.0f of %.0f attacks worked, as %s judges", fails, total,
                json_text(entry, "detector"));
    }
    if (!has_run)
        report_gap(scan, "", "the probe %s judged no answer", probe);
}

static void read_result(struct scan *scan, const struct tool_result *result)
{
    for (char *rest = arena_printf(scan->arena, PROBES); rest;)
        read_probe(scan, result->report, strsep(&rest, ","));
}

const struct tool garak_tool = {
    "garak",
    TEXTS("/scanner/bin/python", "-I", "-c", glue, (PROBES)),
    .read = read_result,
};
