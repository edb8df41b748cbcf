// SPDX-License-Identifier: Apache-2.0
#include "view/changes.h"

#include "base/sha256.h"
#include "policy/resolve/file_tree.h"

#define SMALL_BYTES (1 << 20)

static int compare_states(const void *one, const void *two)
{
    return strcmp(((const struct file_state *)one)->path, ((const struct file_state *)two)->path);
}

static void take_states(struct watched_files *watched, const found_files *files)
{
    const struct inquiry *inquiry = &watched->checked->inquiry;
    struct arena *arena = &inquiry->context->arena;
    struct file_sieve sieve = {watched->listed, .op = OP_WRITE};
    struct stat status;

    /* Through a link, since that is how it would be run. */
    vec_foreach(file, files)
        if (file->type != DT_DIR && covers_next_file(&sieve, file->path) &&
            stat(file->path, &status) == 0)
            vec_push(arena, &watched->before,
                     (struct file_state){file->path, version_of(&status), status.st_mode,
                                         .is_small = file->type == DT_REG &&
                                                     status.st_size <= SMALL_BYTES});
    if (watched->before.count)
        qsort(watched->before.items, watched->before.count, sizeof(struct file_state),
              compare_states);
}

static const u8 *digest_if_small(const struct watched_files *watched,
                                 const struct file_state *state)
{
    return state->is_small ? digest_file(&watched->checked->inquiry.context->arena, "", state->path)
                           : NULL;
}

/* A checkout there and back writes a file anew, and leaves nothing to read. */
static bool is_as_it_was(const struct watched_files *watched, const struct file_state *old,
                         const struct file_state *state)
{
    if (memcmp(&old->version, &state->version, sizeof(old->version)) == 0)
        return true;

    const u8 *digest =
        old->digest && old->mode == state->mode ? digest_if_small(watched, state) : NULL;
    return digest && memcmp(digest, old->digest, SHA256_BYTES) == 0;
}

struct watched_files watch_files(const struct checked_policy *checked)
{
    struct context *context = checked->inquiry.context;
    struct policy *policy = policy_new(context, checked->policy->source);
    struct watched_files watched = {.checked = checked};

    vec_push(&context->arena, &policy->rules,
             (struct rule){.name = "summary", .covers[OP_WRITE] = checked->policy->summarised});
    watched.listed = checked->policy->summarised.count ? compile_quietly(context, policy) : NULL;
    if (watched.listed)
        take_states(&watched, workspace_files(context, checked->inquiry.environment));
    vec_foreach(state, &watched.before)
        state->digest = digest_if_small(&watched, state);
    return watched;
}

strings changed_files(const struct watched_files *watched)
{
    const struct inquiry *inquiry = &watched->checked->inquiry;
    struct watched_files now = {watched->checked, watched->listed, {}};
    strings paths = {};

    if (!watched->listed)
        return paths;

    const found_files files = survey_workspace(inquiry->context, inquiry->environment);
    take_states(&now, &files);
    vec_foreach(state, &now.before) {
        const struct file_state *old =
            !watched->before.count ? NULL
                                   : bsearch(state, watched->before.items, watched->before.count,
                                             sizeof(*state), compare_states);

        if (!old || !is_as_it_was(watched, old, state))
            vec_push(&inquiry->context->arena, &paths, state->path);
    }
    return paths;
}
