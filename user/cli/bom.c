// SPDX-License-Identifier: Apache-2.0
#include "artifact/bom.h"

#include "base/text.h"
#include "cli/environment.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "cli/view.h"
#include "policy/lang/render.h"

static void take_line(void *bom, const struct line *line)
{
    json_auto_t *record = json_loadb(line->text, line->size, 0, NULL);

    bom_observe(bom, record);
}

static int read_log(const struct options *options, struct bom *bom)
{
    struct error error;
    struct options unformatted = *options;
    struct view view;

    unformatted.values[OPT_FORMAT] = NULL;

    int r = read_view(&unformatted, &view, &error)
                ?: visit_log(&view, current_log(options, false), ~0ULL, take_line, bom, &error);

    if (r == 0 && !bom->policy && !json_object_size(bom->components))
        r = fail(&error, -EINVAL, "the log has nothing of an agent named %s", bom->agent);
    return log_status(r, &error);
}

static int read_policy(const struct options *options, struct bom *bom)
{
    auto_context struct context context = {};
    struct environment environment;
    struct checked_policy checked;

    if (environment_to_inspect(options, &environment))
        return EXIT_USAGE;
    (void)policy_prepare(&context, chosen_policy(options), &environment, &checked);
    if (print_diagnostics(&context))
        return EXIT_USAGE;
    bom_set_policy(bom, policy_to_text(&context.arena, checked.policy));
    return 0;
}

int do_bom(const struct options *options)
{
    const char *agent =
        options->operands.count ? options->operands.items[0] : options->values[OPT_AGENT];
    CLEANUP(bom_done) struct bom bom = bom_new(agent ?: "agent");
    const int is_spdx =
        find_word(options->values[OPT_FORMAT] ?: "cyclonedx", TEXTS("cyclonedx", "spdx"));
    auto_buf struct buf out = {};

    if (is_spdx < 0)
        return usage_error("--format takes cyclonedx or spdx, and not \"%s\"",
                           options->values[OPT_FORMAT]);
    if (!agent && !options->values[OPT_POLICY])
        return usage_error("name an agent, whose records are in the log; or give --policy");

    const int status = !output_is_free(options) ? EXIT_USAGE : (agent ? read_log(options, &bom) : 0) ?: options->values[OPT_POLICY] ? read_policy(options, &bom) : 0;
    if (status)
        return status;

    json_auto_t *cyclonedx = bom_to_json(&bom),
                *document = is_spdx ? bom_as_spdx(cyclonedx) : json_incref(cyclonedx);
    auto_free char *text = json_dumps(
        document, JSON_ENSURE_ASCII | (options->values[OPT_JSON] ? JSON_COMPACT : JSON_INDENT(2)));
    if (!text)
        out_of_memory();
    buf_printf(&out, "%s\n", text);
    return write_output(options, &out, 0644);
}
