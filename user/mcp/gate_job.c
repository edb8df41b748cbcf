// SPDX-License-Identifier: Apache-2.0
#include "mcp/gate_job.h"

#include "mcp/daemon_backend.h"
#include "mcp/gate.h"

#include <signal.h>
#include <sys/resource.h>

#define MAX_MEMORY_BYTES (1536ULL << 20)

static int run_gate(void)
{
    json_auto_t *job = json_loadfd(STDIN_FILENO, 0, NULL);
    struct daemon_backend remote = daemon_backend_on(handed("daemon"));
    CLEANUP(gate_done) struct gate gate;

    (void)signal(SIGPIPE, SIG_IGN);
    gate_init(&gate, json_text(job, "name"), json_count(job, "uid"), &remote.backend);
    gate.client.wire = (struct wire){.in = handed("from-client"), .out = handed("to-client")};
    gate.server.wire = (struct wire){.in = handed("from-server"), .out = handed("to-server")};
    gate.remarks = (struct remarks){{.in = handed("server-stderr"), .out = handed("client-stderr")},
                                    .expects_values = true};
    if (setrlimit(RLIMIT_AS, &(struct rlimit){MAX_MEMORY_BYTES, MAX_MEMORY_BYTES}) < 0 ||
        !gate_take_policies(&gate, job))
        return EXIT_UNABLE;

    const int status = gate_run(&gate);
    remarks_finish(&gate.remarks, &gate.policies);
    json_decref(
        remote.backend.ask(&remote.backend, json_pack("{ss si}", "do", "end", "status", status)));
    return status;
}

/* It outlives the daemon so that it can fail the open calls first. */
const struct job gate_job = {"gate-helper", .run = run_gate, .outlives_daemon = true,
                             .descriptors = {"from-client", "to-client", "client-stderr",
                                             "from-server", "to-server", "server-stderr",
                                             "daemon"}};
