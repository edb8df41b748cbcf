// SPDX-License-Identifier: Apache-2.0
/* The i386 system call gate, which a 64-bit process can use too. */
#include "harness.h"
#include "sockets.h"

#include <linux/fs.h>
#include <linux/net.h>
#include <pty.h>
#include <sys/mman.h>

enum {
    I386_OPEN = 5,
    I386_CREAT = 8,
    I386_LINK = 9,
    I386_UNLINK = 10,
    I386_EXECVE = 11,
    I386_CHMOD = 15,
    I386_MOUNT = 21,
    I386_KILL = 37,
    I386_RENAME = 38,
    I386_MKDIR = 39,
    I386_IOCTL = 54,
    I386_TRUNCATE = 92,
    I386_FTRUNCATE = 93,
    I386_SOCKETCALL = 102,
    I386_TRUNCATE64 = 193,
    I386_FTRUNCATE64 = 194,
    I386_FCNTL64 = 221,
    I386_EXECVEAT = 358,
    I386_CONNECT = 362,
};

static long gate(long number, const u32 arguments[static 5])
{
    int result;

    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(number), "b"(arguments[0]), "c"(arguments[1]), "d"(arguments[2]),
                       "S"(arguments[3]), "D"(arguments[4])
                     : "memory", "r8", "r9", "r10", "r11");
    return fail_with(result < 0 ? -result : 0);
}

#define CALL(number, ...) gate(number, (const u32[5]){__VA_ARGS__})

static u32 low_bytes(const void *bytes, size_t size)
{
    return (u32)(u64)memcpy(
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0),
        bytes, size);
}

static u32 low(const char *text)
{
    return low_bytes(text, strlen(text) + 1);
}

#define WORDS(...) low_bytes((const u32[]){__VA_ARGS__, 0}, sizeof((const u32[]){__VA_ARGS__, 0}))
#define NOT_WRITTEN(call, name) REFUSED(call, "write", ROOT "/readonly/" name, "default")

TEST(i386_files, EVERYWHERE)
{
    const int inherited = keep(open("readonly/file", O_WRONLY));

    ALLOWED(CALL(I386_OPEN, low("readonly/file"), O_RDONLY));
    ALLOWED(CALL(I386_TRUNCATE, low("open/file"), 1));
    REFUSED(CALL(I386_OPEN, low("secret/file"), O_RDONLY), "read", ROOT "/secret/file", "secrets");
    NOT_WRITTEN(CALL(I386_CREAT, low("readonly/new"), 0644), "new");
    NOT_WRITTEN(CALL(I386_MKDIR, low("readonly/folder"), 0755), "folder");
    NOT_WRITTEN(CALL(I386_CHMOD, low("readonly/file"), 0600), "file");
    NOT_WRITTEN(CALL(I386_TRUNCATE, low("readonly/file"), 4), "file");
    NOT_WRITTEN(CALL(I386_TRUNCATE64, low("readonly/file"), 3), "file");
    NOT_WRITTEN(CALL(I386_FTRUNCATE, inherited, 2), "file");
    NOT_WRITTEN(CALL(I386_FTRUNCATE64, inherited, 1), "file");
    NOT_WRITTEN(CALL(I386_RENAME, low("open/file"), low("readonly/moved")), "moved");
    FAILS(CALL(I386_IOCTL, open("readonly/file", O_RDONLY), FS_IOC32_SETFLAGS, WORDS(0)), EACCES,
          "write", NULL, "default");
    FLOORED(CALL(I386_LINK, low("secret/file"), low("open/key")), EXDEV, "move");
    REFUSED(CALL(I386_UNLINK, low("readonly/file")), "delete", ROOT "/readonly/file", "default");
    HELD(CALL(I386_OPEN, low("asked/file"), O_RDONLY), "read", ROOT "/asked/file");
}

TEST(i386_commands, 0)
{
    ALLOWED(CALL(I386_EXECVE, low(BIN "/tool"), WORDS(low("tool"), low("wipe"), low("-r"))));
    REFUSED(CALL(I386_EXECVE, low(BIN "/tool"), WORDS(low("tool"), low("wipe"), low("-rf"))),
            "exec", BIN "/tool wipe -rf", "banned");
    REFUSED(CALL(I386_EXECVEAT, AT_FDCWD, low(BIN "/tool"),
                 WORDS(low("tool"), low("wipe"), low("-rf"))),
            "exec", BIN "/tool wipe -rf", "banned");
    HELD(CALL(I386_EXECVE, low(BIN "/tool"), WORDS(low("tool"), low("push"))), "exec",
         BIN "/tool push");
}

static long connect_narrowly(int port, bool multiplexed)
{
    const struct address to = address_of("127.0.0.1", port);
    const u32 fd = socket(AF_INET, SOCK_STREAM, 0), address = low_bytes(&to.storage, to.size);

    return multiplexed ? CALL(I386_SOCKETCALL, SYS_CONNECT, WORDS(fd, address, to.size))
                       : CALL(I386_CONNECT, fd, address, to.size);
}

TEST(i386_network, 0)
{
    for (int port = 7001; port <= 7003; port++)
        (void)keep(serve_at(SOCK_STREAM, "127.0.0.1", port));
    for (int multiplexed = 0; multiplexed < 2; multiplexed++) {
        ALLOWED(connect_narrowly(7001, multiplexed));
        REFUSED(connect_narrowly(7002, multiplexed), "connect", "127.0.0.1:7002", "default");
        HELD(connect_narrowly(7003, multiplexed), "connect", "127.0.0.1:7003");
    }
}

TEST(i386_floor, 0)
{
    const struct child outsider = START_IN(NO_AGENT, pause());
    int master, slave;

    assert_return_code(openpty(&master, &slave, NULL, NULL, NULL), errno);
    (void)keep(master), (void)keep(slave);
    FLOORED(CALL(I386_IOCTL, slave, TIOCSTI, low("x")), EPERM, "terminal");
    FLOORED(CALL(I386_KILL, outsider.pid, SIGWINCH), EPERM, "signal");
    FLOORED(CALL(I386_FCNTL64, slave, F_SETOWN, outsider.pid), EPERM, "signal");
    FLOORED(CALL(I386_MOUNT, low("tmpfs"), low("open/dir"), low("tmpfs")), EPERM, "mount");
}
