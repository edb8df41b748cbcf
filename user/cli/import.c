// SPDX-License-Identifier: Apache-2.0
/* `policy import`. */
#include "import/import.h"

#include "base/file.h"
#include "cli/drafts.h"
#include "cli/verbs.h"

#include <fcntl.h>

#define HEADING "Written by \"agbpf policy import\"."
#define MAX_NAMED 10
/* Comments count towards the limit on a policy's text. */
#define MAX_COMMENTS 2000

/* Settings gather hundreds of them, which would bury the notes that matter. */
static void note_unneeded(struct imported *imported)
{
    const strings *entries = &imported->unneeded;

    for (size_t i = 0; entries->count <= MAX_NAMED && i < entries->count; i++)
        draft_note(&imported->draft,
                   "No rule needed: allow %.200s: what no rule covers runs unasked",
                   entries->items[i]);
    if (entries->count > MAX_NAMED)
        draft_note(
            &imported->draft,
            "No rule needed: %zu entries allow commands, and what no rule covers runs unasked",
            entries->count);
}

static int deliver(const struct options *options, struct imported *imported)
{
    struct draft *draft = &imported->draft;

    note_unneeded(imported);

    const strings notes = draft->notes;
    draft->notes.count = notes.count > MAX_COMMENTS ? MAX_COMMENTS : notes.count;

    const int status = deliver_draft(
        options, draft,
        notes.count > MAX_COMMENTS ? HEADING " It printed more notes than these." : HEADING);
    for (size_t i = MAX_COMMENTS; i < notes.count; i++)
        say("%s", notes.items[i]);
    if (imported->losses)
        say("the policy refuses less than its source, in %zu of the notes above; keep the source "
            "in force too",
            imported->losses);
    return status ?: imported->losses ? EXIT_FINDING : 0;
}

int do_policy_import(const struct options *options)
{
    const char *path = options->operands.items[0];
    auto_buf struct buf text = {};
    struct environment environment;
    struct imported imported;
    struct error error;

    if (environment_to_inspect(options, &environment) || !output_is_free(options))
        return EXIT_USAGE;

    int r = read_file_at(AT_FDCWD, path, MAX_POLICY_BYTES, &text);
    r = r < 0 ? fail(&error, r, "%s", r == -EFBIG ? "it is over the limit of 8 MiB" : strerror(-r))
              : policy_import(options->arena, path, buf_text(&text), text.size, &environment,
                              &imported, &error);
    if (r < 0)
        return usage_error("cannot import %s: %s", path, error.text);

    const int status = deliver(options, &imported);
    draft_done(&imported.draft);
    return status;
}
