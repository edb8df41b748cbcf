// SPDX-License-Identifier: Apache-2.0
/* Requests to a daemon that has no kernel behind it, so each fails at its first use of a map. Every
 * one must get one line of JSON, and a peer with no rights must get nothing but an error. */
#include "fuzz.h"

#include "base/proc.h"
#include "base/text.h"
#include "daemon/control/connections.h"
#include "daemon/control/request.h"
#include "daemon/core/core.h"

/* The policy compiler has a target of its own. */
pid_t fork(void)
{
    errno = ENOSYS;
    return -1;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    static const char *const requests[] = {
        "R{\"do\":\"attach\",\"cgroup\":\"/a/b\",\"name\":\"a\",\"anchor\":0,\"has_policy\":true}",
        "R{\"do\":\"run\",\"name\":\"a\",\"no_ask\":true,\"has_policy\":true}",
        "R{\"do\":\"answer\",\"id\":1,\"allow\":true,\"for\":\"1h30m\",\"comment\":\"x\"}",
        "R{\"do\":\"finish\",\"name\":\"a\",\"leader\":1}",
        "A{\"do\":\"approvals\",\"watch\":true}",
        "A{\"do\":\"sync\",\"sign\":false}",
        "Q{\"do\":\"detach\",\"name\":\"a\"}",
        "P{\"do\":\"why\"}"};
    static u64 position;

    for (size_t i = 0; i < COUNT_OF(requests); i++)
        seed_bytes(requests[i], strlen(requests[i]));
    core = (struct core){
        .kernel = {calloc(1, sizeof(struct control)), calloc(1, sizeof(struct members)),
                   calloc(MAX_AGENTS, sizeof(struct agent)), calloc(1, sizeof(struct ledger)),
                   .bindings = -EBADF, .tables = -EBADF, .requests = -EBADF},
        .ring = {.consumer = &position, .producer = &position},
        .log = {.dir = -EBADF, .fd = -EBADF, .next = FIRST_LINK}};
    return setenv("AGBPF_PIN_DIR", "/dev/null/none", true)
               ?: setenv("AGBPF_STATE_DIR", "/dev/null/none", true);
}

/* The first byte says who asks. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    auto_free char *text = strndup((const char *)data, size);
    auto_close int pidfd = open_pidfd(getpid());
    const bool root = text[0] == 'R';
    struct client client = {.peer = {getpid(), root ? 0 : 1000, 0, pidfd, root || text[0] == 'Q',
                                     root || text[0] == 'A', root}};
    struct user_request request = {&client, .is_public = !text[0] || !strchr("RAQ", text[0])};

    core.stopping = false;
    client.data = &request;
    user_role.serve(&client, text + (text[0] != '\0'));
    while (request.lines_due)
        user_role.serve(&client, "{}");

    json_auto_t *reply = json_loads(buf_text(&client.output), 0, NULL);
    REQUIRE(reply && (!request.is_public || json_object_get(reply, "error")));
    REQUIRE(root || !core.stopping);
    buf_done(&client.output);
    buf_done(&core.log.unwritten);
    return 0;
}
