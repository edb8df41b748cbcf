// SPDX-License-Identifier: Apache-2.0
/* System V IPC, message queues and keyrings: an agent has what its own processes made. */
#include "harness.h"

#include "kernel/cgroup.h"

#include <linux/keyctl.h>
#include <mqueue.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#define KEY 0x7001
#define INNER AGENT "/inner"
#define LATE "/tests/late"
#define NOT_OWN(call) FLOORED(call, EACCES, "ipc")

/* So that no test meets another's objects. */
static void start_afresh(void)
{
    assert_return_code(unshare(CLONE_NEWIPC), errno);
}

struct note {
    long type;
    char text[8];
};

static long make_objects(void)
{
    return shmget(KEY, 4096, IPC_CREAT | 0666) | semget(KEY, 1, IPC_CREAT | 0666) |
           msgget(KEY, IPC_CREAT | 0666);
}

static long attach_memory(void)
{
    return shmat(shmget(KEY, 0, 0), NULL, 0) == MAP_FAILED ? -1 : 0;
}

static long raise_semaphore(void)
{
    return semop(semget(KEY, 0, 0), &(struct sembuf){0, 1, 0}, 1);
}

static long send_note(void)
{
    return msgsnd(msgget(KEY, 0), &(struct note){1, "secret"}, 8, 0);
}

static long take_note(void)
{
    return msgrcv(msgget(KEY, 0), &(struct note){}, 8, 0, IPC_NOWAIT);
}

static long use_objects(void)
{
    return attach_memory() | raise_semaphore() | semctl(semget(KEY, 0, 0), 0, GETVAL) |
           send_note() | take_note();
}

static long remove_objects(void)
{
    return shmctl(shmget(KEY, 0, 0), IPC_RMID, NULL) | semctl(semget(KEY, 0, 0), 0, IPC_RMID) |
           msgctl(msgget(KEY, 0), IPC_RMID, NULL);
}

TEST(P10_system_v_objects_of_outsiders, EACH_USER)
{
    start_afresh();
    UNTOUCHED(make_objects());
    NOT_OWN(attach_memory());
    NOT_OWN(raise_semaphore());
    NOT_OWN(semctl(semget(KEY, 0, 0), 0, GETVAL));
    NOT_OWN(send_note());
    FLOORED(take_note(), ENOMSG, "ipc");
    NOT_OWN(shmctl(shmget(KEY, 0, 0), IPC_RMID, NULL));
    NOT_OWN(semctl(semget(KEY, 0, 0), 0, IPC_RMID));
    NOT_OWN(msgctl(msgget(KEY, 0), IPC_RMID, NULL));
    ALLOWED(shmctl(0, IPC_INFO, (void *)&(struct shminfo){}));
}

static long wait_for_note(void)
{
    return msgrcv(msgget(KEY, 0), &(struct note){}, 8, 0, 0);
}

/* The kernel then hands the message over from within the sender's call. */
TEST(P10_a_waiting_agent_gets_no_message_either, 0)
{
    start_afresh();
    UNTOUCHED(make_objects());

    const struct child waiting = START(wait_for_note());
    AWAIT(shell("grep -q msgrcv /proc/%d/wchan", waiting.pid) == 0);
    UNTOUCHED(send_note() ?: take_note());
    assert_false(has_finished(waiting));
}

TEST(P10_system_v_objects_of_the_agent, EACH_USER)
{
    start_afresh();
    ALLOWED(make_objects());
    ALLOWED(use_objects());
    UNTOUCHED(use_objects());
    ALLOWED(use_objects());

    (void)keep(cgroup_make(INNER));
    attach_policy(INNER, "rules: []", "");
    EXPECT(EACCES, finish(START_IN(INNER, attach_memory())));
    ALLOWED(remove_objects());
    EXPECT(0, finish(START_IN(INNER, make_objects())));
    ALLOWED(use_objects());
}

static long use_objects_and_stay(int ready)
{
    return (make_objects() | use_objects()) < 0 || write(ready, "x", 1) < 0 ? -1 : pause();
}

TEST(P10_a_service_keeps_the_objects_that_it_had_at_the_attach, 0)
{
    int ready[2];

    start_afresh();
    assert_return_code(pipe(ready), errno);
    (void)START_IN(LATE, use_objects_and_stay(ready[1]));
    (void)keep(ready[1]);
    assert_int_equal(read(keep(ready[0]), &(char){0}, 1), 1);
    attach_policy(LATE, "rules: []", "");
    EXPECT(0, finish(START_IN(LATE, use_objects())));
    end_children();
    EXPECT(0, finish(START_IN(LATE, use_objects())));
    NOT_OWN(attach_memory());
}

TEST(P11_message_queues, EACH_USER)
{
    start_afresh();
    UNTOUCHED(mq_open("/theirs", O_CREAT | O_WRONLY, 0600, NULL));
    NOT_OWN(mq_open("/theirs", O_CREAT | O_RDWR, 0600, NULL));
    NOT_OWN(mq_open("/theirs", O_RDONLY));
    ALLOWED(mq_send(mq_open("/ours", O_CREAT | O_WRONLY, 0600, NULL), "x", 1, 0));
    ALLOWED(mq_receive(mq_open("/ours", O_RDONLY), (char[8192]){}, 8192, NULL));
    ALLOWED(mq_unlink("/ours"));

    /* A descriptor from a mounted queue's path receives messages too. */
    assert_return_code(mount("mqueue", "open/dir", "mqueue", 0, NULL), errno);
    NOT_OWN(open("open/dir/theirs", O_RDONLY));
}

#define KEYCTL(...) syscall(SYS_keyctl, __VA_ARGS__, 0L, 0L, 0L)

static long add_key(const char *name, long keyring)
{
    return syscall(SYS_add_key, "user", name, "secret", 6L, keyring);
}

static long read_key(long key)
{
    return key < 0 ? -1 : KEYCTL(KEYCTL_READ, key, (char[64]){}, 64L);
}

static long request_key(const char *name, const char *callout)
{
    return syscall(SYS_request_key, "user", name, callout, 0L);
}

TEST(P12_keys_of_outsiders, 0)
{
    const long session = KEYCTL(KEYCTL_JOIN_SESSION_KEYRING, NULL), key = add_key("token", session);

    assert_return_code(key, errno);
    FLOORED(read_key(key), ENOKEY, "ipc");
    NOT_OWN(request_key("token", NULL));
    NOT_OWN(add_key("token", session));
    NOT_OWN(KEYCTL(KEYCTL_LINK, key, (long)KEY_SPEC_THREAD_KEYRING));
    NOT_OWN(KEYCTL(KEYCTL_UNLINK, key, session));
    NOT_OWN(KEYCTL(KEYCTL_SET_TIMEOUT, session, 0L));
    NOT_OWN(KEYCTL(KEYCTL_CLEAR, session));
}

/* What pam_keyinit and runc do. */
static long open_and_close_session(const char *name)
{
    const long session =
        KEYCTL(KEYCTL_GET_KEYRING_ID, (long)KEY_SPEC_SESSION_KEYRING) < 0 ||
                KEYCTL(KEYCTL_GET_KEYRING_ID, (long)KEY_SPEC_USER_SESSION_KEYRING) < 0
            ? -1
            : KEYCTL(KEYCTL_JOIN_SESSION_KEYRING, name);

    return session < 0 || KEYCTL(KEYCTL_LINK, (long)KEY_SPEC_USER_KEYRING, session) < 0 ||
                   KEYCTL(KEYCTL_DESCRIBE, session, (char[256]){}, 256L) < 0 ||
                   KEYCTL(KEYCTL_SETPERM, session, 0x3f1b0000L) < 0
               ? -1
               : KEYCTL(KEYCTL_REVOKE, session);
}

TEST(P12_keys_of_the_agent, EACH_USER)
{
    assert_return_code(KEYCTL(KEYCTL_JOIN_SESSION_KEYRING, NULL), errno);
    UNTOUCHED(KEYCTL(KEYCTL_GET_KEYRING_ID, (long)KEY_SPEC_USER_KEYRING));
    ALLOWED(add_key("own", KEY_SPEC_SESSION_KEYRING));
    ALLOWED(read_key(request_key("own", NULL)));
    UNTOUCHED(read_key(request_key("own", NULL)));
    ALLOWED(open_and_close_session(NULL));
    ALLOWED(open_and_close_session("_ses.container"));
}

/* The helper would run as root, outside every agent. */
TEST(P12_no_helper_is_started_to_make_a_key, 0)
{
    assert_return_code(KEYCTL(KEYCTL_JOIN_SESSION_KEYRING, NULL), errno);
    FAILS(request_key("missing", "data"), EACCES, "system", NULL, "floor:ipc");
    EXPECT(ENOKEY, INSIDE(request_key("missing", NULL)));
}
