// SPDX-License-Identifier: Apache-2.0
/* The verbs, and what they share. Each returns its exit status. */
#pragma once

#include "cli/options.h"

/* Ended by one with no name. It drives dispatch, help, the manual and completion. */
extern const struct verb verbs[];

int do_run(const struct options *options);
int do_attach(const struct options *options);
int do_detach(const struct options *options);
int do_unload(const struct options *options);
int do_status(const struct options *options);
int do_doctor(const struct options *options);
int do_vm_setup(const struct options *options);
int do_tail(const struct options *options);
int do_approvals(const struct options *options);
int do_approve(const struct options *options);
int do_deny(const struct options *options);
int do_release(const struct options *options);
int do_explain(const struct options *options);
int do_why(const struct options *options);
int do_allow(const struct options *options);
int do_allow_list(const struct options *options);
int do_allow_remove(const struct options *options);
int do_policy_init(const struct options *options);
int do_policy_trust(const struct options *options);
int do_policy_list(const struct options *options);
int do_policy_check(const struct options *options);
int do_policy_show(const struct options *options);
int do_config_check(const struct options *options);
int do_policy_diff(const struct options *options);
int do_policy_learn(const struct options *options);
int do_policy_import(const struct options *options);
int do_policy_schema(const struct options *options);
int do_completion(const struct options *options);
int do_manual(const struct options *options);
int do_log_show(const struct options *options);
int do_log_verify(const struct options *options);
int do_log_head(const struct options *options);
int do_log_report(const struct options *options);
int do_policy_push(const struct options *options);
int do_policy_pull(const struct options *options);
int do_artifact_sign(const struct options *options);
int do_artifact_verify(const struct options *options);
int do_artifact_diff(const struct options *options);
int do_inspect(const struct options *options);
int do_scan(const struct options *options);
int do_scan_install(const struct options *options);
int do_model_pull(const struct options *options);
int do_model_push(const struct options *options);
int do_model_list(const struct options *options);
int do_model_remove(const struct options *options);
int do_bom(const struct options *options);
int do_mcp(const struct options *options);
int do_mcp_accept(const struct options *options);
int do_gateway(const struct options *options);
int do_ca(const struct options *options);
int do_wait(const struct options *options);
int do_daemon(const struct options *options);

/* Whose store of models a command uses. NULL for root, whose is the host's. */
const char *model_home(const struct options *options);

/* Reports a failure. -EINVAL blames what the user gave, and anything else agbpf or the host. */
static inline int exit_status(int result, const struct error *error)
{
    if (result >= 0)
        return 0;
    say("%s", error->text);
    return result == -EINVAL ? EXIT_USAGE : EXIT_UNABLE;
}

/* Says what is wrong with what the user gave, and evaluates to the exit status. */
#define usage_error(...) (say(__VA_ARGS__), EXIT_USAGE)

static inline void print_buf(FILE *file, const struct buf *buf)
{
    if (buf->size)
        (void)fwrite(buf->data, 1, buf->size, file);
}
