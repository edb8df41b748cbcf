// SPDX-License-Identifier: Apache-2.0
/* One agent takes all that it can of what agents share. Only its own calls are refused. */
#include "resolver.h"

#include "kernel/cgroup.h"

#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>

#define OTHER "/tests/other"
#define IN_OTHER(call) finish(START_IN(OTHER, call))

struct flood {
    int taken, refused, ended;
    int fd;
    void *page;
};

static struct flood *flood;

#define COUNT(counter) __atomic_add_fetch(&flood->counter, 1, __ATOMIC_SEQ_CST)

static void prepare_flood(void)
{
    flood = mmap(NULL, sizeof(*flood), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    (void)keep(cgroup_make(OTHER));
    attach_policy(OTHER, "defaults: {read: allow, write: allow, exec: allow}", "");
}

static int start_thread(void *(*body)(void *))
{
    pthread_attr_t small;
    pthread_t thread;

    return pthread_attr_init(&small)
               ?: pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN)
                  ?: pthread_create(&thread, &small, body, NULL);
}

/* The hook reads the query from a page that never comes, and keeps its slot meanwhile. */
static void *send_missing_page(void *unused)
{
    if (send(flood->fd, flood->page, 32, 0) < 0 && errno == EPERM)
        COUNT(refused);
    return NULL;
}

static long stall_in_hooks(int threads)
{
    const int faults = (int)syscall(SYS_userfaultfd, O_NONBLOCK);
    const long size = sysconf(_SC_PAGESIZE);

    flood->page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    flood->fd = connect_at(SOCK_DGRAM, RESOLVER, DNS_PORT);

    struct uffdio_register range = {{(u64)flood->page, size}, UFFDIO_REGISTER_MODE_MISSING, 0};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) < 0 ||
        ioctl(faults, UFFDIO_REGISTER, &range) < 0)
        return -1;
    for (int i = 0; i < threads; i++)
        (void)start_thread(send_missing_page);
    while (flood->taken + __atomic_load_n(&flood->refused, __ATOMIC_SEQ_CST) < threads)
        if (read(faults, &(struct uffd_msg){}, sizeof(struct uffd_msg)) > 0)
            COUNT(taken);
        else
            (void)usleep(10000);
    COUNT(ended);
    return pause();
}

TEST(R16_a_flood_of_decisions_refuses_only_the_flooder, 0)
{
    allow_names("api.test");
    prepare_flood();

    const struct child flooder = START(stall_in_hooks(300));
    AWAIT(flood->ended);

    const int outcome = IN_OTHER(open("open/file", O_WRONLY) < 0 ? -1 : EXEC(BIN "/plain"));
    assert_return_code(kill(flooder.pid, SIGKILL), errno);
    (void)finish(flooder);
    EXPECT(0, outcome);
    assert_in_range(flood->taken, 128, 299);
    ALLOWED(send_query(query_for("api.test", DNS_TYPE_A)));
}

/* What was noted of an exec that fails after it was judged stays until its thread ends. */
static void *fail_to_exec(void *unused)
{
    if (EXEC("open/broken") < 0 && errno == ENOENT)
        COUNT(taken);
    else
        COUNT(refused);
    (void)pause();
    return NULL;
}

static long leave_execs_behind(void)
{
    for (int i = 0; !flood->refused; i++) {
        if (start_thread(fail_to_exec))
            return fail_with(EAGAIN);
        while (__atomic_load_n(&flood->taken, __ATOMIC_SEQ_CST) + flood->refused <= i)
            (void)sched_yield();
    }
    COUNT(ended);
    return pause();
}

TEST(R16_a_flood_of_execs_refuses_only_the_flooder, 0)
{
    copy_with_loader("open/broken", "/missing");
    prepare_flood();

    const struct child flooder = START(leave_execs_behind());
    AWAIT(flood->ended);
    EXPECT(0, IN_OTHER(EXEC(BIN "/plain")));
    assert_int_equal(flood->taken, 512);
    assert_return_code(kill(flooder.pid, SIGKILL), errno);
    (void)finish(flooder);
    ALLOWED(EXEC(BIN "/plain"));
}

static long make_queues(void)
{
    while (msgget(IPC_PRIVATE, 0600) >= 0)
        flood->taken++;
    return -1;
}

TEST(R16_a_flood_of_ipc_objects_refuses_only_the_flooder, 0)
{
    const int own_namespace = keep(open("/proc/self/ns/ipc", O_RDONLY | O_CLOEXEC));

    prepare_flood();
    assert_return_code(unshare(CLONE_NEWIPC), errno);

    const int flooder = INSIDE(make_queues()), other = IN_OTHER(msgget(IPC_PRIVATE, 0600));
    assert_return_code(msgctl(0, IPC_RMID, NULL), errno);

    /* The kernel frees the queue a little later. */
    if (flooder == EPERM)
        AWAIT(INSIDE(msgget(IPC_PRIVATE, 0600)) == 0);
    assert_return_code(setns(own_namespace, CLONE_NEWIPC), errno);
    EXPECT(EPERM, flooder);
    EXPECT(0, other);
    assert_in_range(flood->taken, 8000, 8192);
}
