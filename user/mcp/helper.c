// SPDX-License-Identifier: Apache-2.0
#include "mcp/helper.h"

#include "base/privilege.h"
#include "mcp/gate.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#define MAX_MEMORY_BYTES (1536ULL << 20)

struct remote {
    struct host host;
    struct wire wire; /* which blocks */
    json_t *answers;  /* that came while a reply was awaited */
};

/* NULL if no reply is whole yet. */
static json_t *take_lines(struct remote *remote)
{
    char *line;

    for (ssize_t size; (size = wire_next(&remote->wire, &line)) >= 0;) {
        json_t *message = json_loadb(line, size, 0, NULL);

        if (!json_object_get(message, "answered"))
            return message;
        (void)json_array_append_new(remote->answers, message);
    }
    remote->host.gone |= remote->wire.in < 0;
    return NULL;
}

static json_t *ask(struct host *host, json_t *request)
{
    struct remote *remote = (struct remote *)host;
    json_t *reply = NULL;

    wire_put(&remote->wire, request);
    wire_flush(&remote->wire);
    while (!(reply = take_lines(remote)) && !host->gone)
        wire_fill(&remote->wire);
    return reply;
}

static json_t *attend(struct host *host, bool readable, u64 *due_ns)
{
    struct remote *remote = (struct remote *)host;

    /* A reply may have been read since, and with it all that there was. */
    if (readable && poll(&(struct pollfd){host->fd, POLLIN, 0}, 1, 0) > 0)
        wire_fill(&remote->wire);
    json_decref(take_lines(remote));

    json_t *answer = json_incref(json_array_get(remote->answers, 0));
    (void)json_array_remove(remote->answers, 0);
    return answer;
}

int run_gate_helper(void)
{
    const pid_t parent = getppid();
    json_auto_t *job = json_loadfd(STDIN_FILENO, 0, NULL), *answers = json_array();
    struct remote remote = {{ask, attend, 7, false}, {.in = 7, .out = dup(7)}, answers};
    CLEANUP(gate_done) struct gate gate;

    (void)signal(SIGPIPE, SIG_IGN);
    gate_init(&gate, json_text(job, "name"), json_count(job, "uid"), &remote.host);
    gate.client.wire = (struct wire){.in = 3, .out = 4};
    gate.server.wire = (struct wire){.in = 5, .out = 6};
    gate.remarks = (struct remarks){{.in = 8, .out = 9}, .expects_values = true};
    /* It does not die with the daemon, so that it can fail the open calls first. */
    if (give_up_root(NOBODY, NOBODY) < 0 || getppid() != parent ||
        setrlimit(RLIMIT_AS, &(struct rlimit){MAX_MEMORY_BYTES, MAX_MEMORY_BYTES}) < 0 ||
        !gate_take_policies(&gate, job))
        return EXIT_UNABLE;

    const int status = gate_run(&gate);
    remarks_finish(&gate.remarks, &gate.policies);
    json_decref(ask(&remote.host, json_pack("{ss si}", "do", "end", "status", status)));
    return status;
}
