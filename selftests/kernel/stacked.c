// SPDX-License-Identifier: Apache-2.0
/* A file system that keeps its files in another is judged by its own names, as an overlay is. */
#include "harness.h"

#include "base/proc.h"

#include <linux/fuse.h>
#include <linux/keyctl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#define SIGNATURE "1000100010001000"

static long add_key(const char *type, const char *name, const char *payload)
{
    return syscall(SYS_add_key, type, name, payload, strlen(payload), KEY_SPEC_SESSION_KEYRING);
}

TEST(F44_ecryptfs_is_judged_by_its_own_names, 0)
{
    assert_int_equal(shell("modprobe ecryptfs"), 0);
    assert_return_code(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL), errno);
    assert_return_code(add_key("user", "master", "any thirty-two bytes would do ok"), errno);
    assert_return_code(add_key("encrypted", SIGNATURE, "new ecryptfs user:master 64"), errno);
    assert_return_code(mount("secret/dir", "open/dir", "ecryptfs", 0,
                             "ecryptfs_sig=" SIGNATURE
                             ",ecryptfs_cipher=aes,ecryptfs_key_bytes=32"),
                       errno);
    make_file("open/dir/file", "text");
    ALLOWED(open("open/dir/file", O_RDWR) | open("open/dir", O_RDONLY) |
            creat("open/dir/new", 0644));
    REFUSED(open("secret/dir/file", O_RDONLY), "read", ROOT "/secret/dir/file", "secrets");
    REFUSED(open("open/dir/../../secret/file", O_RDONLY), "read", ROOT "/secret/file", "secrets");
}

/* From Linux 6.9, and so not in the headers. */
#define INIT_PASSTHROUGH (1U << 5) /* of flags2 */
#define OPEN_PASSTHROUGH (1U << 7)
#define OPEN_BACKING _IOW(229, 1, int[4])

/* A file system that is one file, which the kernel reads from BACKING. */
static long serve_passthrough(int device, int backing)
{
    static union {
        struct fuse_in_header header;
        char bytes[2 * FUSE_MIN_READ_BUFFER];
    } request;

    while (read(device, &request, sizeof(request)) > 0) {
        struct {
            struct fuse_out_header header;
            union {
                struct fuse_attr_out status;
                struct fuse_init_out start;
                u32 words[16];
            };
        } reply = {{sizeof(reply.header), 0, request.header.unique}, {}};

        if (request.header.opcode == FUSE_INIT) {
            reply.start =
                (struct fuse_init_out){7, 40, .flags = FUSE_INIT_EXT, .flags2 = INIT_PASSTHROUGH};
            reply.words[9] = 1; /* max_stack_depth */
            reply.header.len += sizeof(reply.start);
        } else if (request.header.opcode == FUSE_GETATTR) {
            reply.status.attr =
                (struct fuse_attr){.ino = 1, .size = 1, .mode = S_IFREG | 0644, .nlink = 1};
            reply.header.len += sizeof(reply.status);
        } else if (request.header.opcode == FUSE_OPEN) {
            static int id;

            id = id ?: ioctl(device, OPEN_BACKING, (int[4]){backing});
            reply.words[2] = OPEN_PASSTHROUGH;
            reply.words[3] = id;
            reply.header.len += sizeof(struct fuse_open_out);
        } else {
            reply.header.error = -ENOSYS;
        }
        (void)!write(device, &reply, reply.header.len);
    }
    return -1;
}

TEST(F44_so_is_fuse_in_passthrough, 0)
{
    (void)shell("modprobe -q fuse"); /* unless it is built in */

    const int device = keep(open("/dev/fuse", O_RDWR)),
              backing = keep(open("secret/file", O_RDONLY));
    assert_return_code(
        mount("fuse", "open/file", "fuse", 0,
              format("fd=%d,rootmode=100000,user_id=0,group_id=0,allow_other", device)),
        errno);
    (void)START_IN(NO_AGENT, serve_passthrough(device, backing));
    ALLOWED(open("open/file", O_RDONLY));
    /* An earlier kernel asks the server to read, which it does not do. */
    EXPECT(strverscmp(kernel_release(), "6.9") < 0 ? ENOSYS : 0,
           INSIDE(read(open("open/file", O_RDONLY), &(char){0}, 1)));
    REFUSED(open("secret/file", O_RDONLY), "read", ROOT "/secret/file", "secrets");
}
