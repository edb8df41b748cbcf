// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The kernel's types, what differs between kernels and architectures, and verifier idioms. */
#pragma once

#include "constants.h"
#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include <agbpf/abi.h>

/*
 * Functions that are not static are verified once, for any input, which keeps loading quick.
 * On 6.1 they take only integers and pointers to plain memory; the latter may be NULL as far as
 * the verifier knows, hence the check that opens each of them. Calls nest at most eight deep, with
 * 512 bytes of stack in all; `make headroom` shows what is left.
 *
 * The 6.1 verifier checks a bpf_loop() callback only once, so the loop's state must lie behind a
 * pointer to such memory, of which it assumes nothing, and never in the callback's context.
 *
 * "Once" is once in each program. The kernel lets no two LSM hooks share code, either by a tail
 * call or by an extension program.
 */
#define VERIFIED_ONCE __noinline

/*
 * For a look-up that many functions make. The kernel copies the whole program for each one that it
 * inlines, and for each stretch of code that it finds dead, so those are most of the cost of a
 * load. A hidden function is verified anew at each call, and may return any pointer. It takes a
 * frame.
 */
#define ONE_COPY __noinline __hidden

/*
 * Defines the program of a hook. CO-RE cannot move a hook's arguments, so they have the kernel's
 * own names and types, and the loader compares them with the kernel's BTF; NAME_takes() is there
 * only to put them in ours. One called `unused` may be anything, and a `void *` any pointer.
 */
#define HOOK(name, arguments...)   \
    name(unsigned long long *ctx); \
    int name##_takes(arguments)    \
    {                              \
        return 0;                  \
    }                              \
    int BPF_PROG(name, ##arguments)

/* Reads through a kernel pointer that the verifier knows nothing of. BPF_CORE_READ() would also
 * relocate any access to our own structs in SOURCE. */
#define PROBE(source, ...)                   \
    ({                                       \
        __auto_type source_ = (source);      \
        BPF_CORE_READ(source_, __VA_ARGS__); \
    })

/* A kernel pointer as a number. Negating is the one operation that makes the verifier forget. */
static __always_inline u64 address_of(const void *pointer)
{
    u64 address = (u64)pointer;

    asm volatile("%0 = -%0; %0 = -%0" : "+r"(address));
    return address;
}

/* From 6.2 the verifier trusts a hook's pointers never to be NULL, and removes a plain test of one,
 * although the kernel does pass NULL. */
static __always_inline bool is_set(const void *pointer)
{
    return pointer && address_of(pointer);
}

/* VALUE if it is at most MAX, else MAX, in a form that the compiler cannot hide from the
 * verifier by reusing an unchecked copy. The wider case falls through, so the verifier takes it
 * first, and need not follow the other. */
static __always_inline u64 at_most(u64 value, const u64 max)
{
    asm volatile("if %0 > %1 goto +1; goto +1; %0 = %1" : "+r"(value) : "i"(max));
    return value;
}

/* Likewise, for a VALUE that is known to be less than COUNT, a power of two. It has no branch,
 * which the kernel would find dead, and copy the whole program to remove. */
#define known_below(value, count)                                    \
    ({                                                               \
        _Static_assert(!((count) & ((count) - 1)), "it is a mask");  \
        u64 masked_ = (value);                                       \
        asm volatile("%0 &= %1" : "+r"(masked_) : "i"((count) - 1)); \
        masked_;                                                     \
    })

/* For a helper that takes no size of 0. The 6.1 verifier learns nothing from a test for that. */
static __always_inline u64 from_one_to(u64 value, const u64 max)
{
    return at_most(value - 1, max - 1) + 1;
}

/* Tells the verifier nothing of VALUE. Before 7.1, a chain of plain comparisons of one register can
 * leave it with a range that contradicts itself, and the kernel prints a warning (b254c6d816e5). */
static __always_inline bool is_exactly(u32 value, u32 constant)
{
    u32 difference = value ^ constant;

    barrier_var(difference);
    return !difference;
}

/* These give 1 or 0 with no branch. The verifier seldom merges paths within a loop, so each doubles
 * its work. */
static __always_inline u64 is_nonzero(u32 value)
{
    u64 negated = -(u64)value;

    barrier_var(negated);
    return negated >> 63;
}

static __always_inline u64 is_zero(u64 value)
{
    u64 negated = -value;

    barrier_var(negated);
    return ~(value | negated) >> 63;
}

/* What a hook returns. From 6.11 the verifier wants proof that it is 0 or an errno
 * (5d99e198be27). */
static __always_inline int hook_result(int result)
{
    s64 value = result;

    asm volatile("if %0 s> 0 goto +1; if %0 s>= -4095 goto +1; %0 = -1" : "+r"(value));
    return value;
}

#if defined(__TARGET_ARCH_x86)
#define CPU_REORDERS_LOADS false
#else
#define CPU_REORDERS_LOADS true
#endif

/* Keeps loads in order, and atomic updates with them. BPF has no fence, but an exchange is fully
 * ordered; an update whose result is unused, such as a plain __sync_fetch_and_add(), is not. */
static __always_inline void memory_barrier(void)
{
    u64 nothing = 0;

    barrier();
    if (CPU_REORDERS_LOADS)
        __sync_lock_test_and_set((volatile u64 *)&nothing, 0);
    barrier();
}

static __always_inline struct task_struct *current_task(void)
{
    return bpf_get_current_task_btf();
}

const void *untrusted(const void *pointer, u32 type) __hidden;

/* The same pointer, for reading only. From 6.3, each pointer that is loaded from a trusted one,
 * such as a hook's argument, has the verifier search all of the kernel's BTF up to four times. */
#define READABLE(type, pointer) \
    ((const struct type *)untrusted(pointer, bpf_core_type_id_kernel(struct type)))

static __always_inline const struct task_struct *readable_task(void)
{
    return READABLE(task_struct, current_task());
}

/* Where that would take a frame too many, or for an address that is to be probed further. */
#define PROBE_CURRENT(...) PROBE((const struct task_struct *)bpf_get_current_task(), __VA_ARGS__)

static __always_inline u64 mount_of(const struct vfsmount *mnt)
{
    return address_of(mnt) - bpf_core_field_offset(struct mount, mnt);
}

/* The kernel's own mounts, such as those behind memfds and an overlay's layers. */
static __always_inline bool mount_is_internal(u64 mount)
{
    return (u64)PROBE((struct mount *)mount, mnt_ns) == MNT_NS_INTERNAL;
}

/* Later kernels call the mount behind mq_open() internal, and 6.1 gives it no namespace at all, as
 * it does one that has been detached. */
static __always_inline bool mount_is_behind_queues(u64 mount)
{
    return mount_is_internal(mount) || mount == mount_of(PROBE_CURRENT(nsproxy, ipc_ns, mq_mnt));
}

/* Unlike its address and its inode number, this is never used again. It moved in 6.18. */
static __always_inline u64 mount_namespace_id(u64 address)
{
    const struct mnt_namespace *namespace = (const void *)address;

    return bpf_core_field_exists(namespace->ns.ns_id) ? PROBE(namespace, ns.ns_id)
                                                      : PROBE(namespace, seq);
}

/* In any namespace. The flags were renumbered in 6.15, and then became an enum. */
static __always_inline bool is_mount_point(const struct dentry *dentry)
{
    return dentry->d_flags & (bpf_core_enum_value_exists(enum dentry_flags, DCACHE_MOUNTED)
                                  ? bpf_core_enum_value(enum dentry_flags, DCACHE_MOUNTED)
                                  : 0x10000);
}

/* Overlayfs and the like act on their layers under borrowed credentials. */
static __always_inline bool credentials_are_borrowed(void)
{
    const struct task_struct *task = readable_task();

    return task->cred != task->real_cred;
}

/* For one of the first 32, in the caller's own user namespace. The set's type changed in 6.3. */
static __always_inline bool has_capability(u32 capability)
{
    u32 set = 0;

    bpf_probe_read_kernel(&set, sizeof(set),
                          (const void *)(address_of(readable_task()->cred) +
                                         bpf_core_field_offset(struct cred, cap_effective)));
    return set >> capability & 1;
}

/* File systems whose names and contents change only through this kernel. */
static __always_inline bool filesystem_is_local(u64 magic)
{
    return magic == EXT4_SUPER_MAGIC || magic == XFS_SUPER_MAGIC || magic == BTRFS_SUPER_MAGIC ||
           magic == TMPFS_MAGIC || magic == OVERLAYFS_SUPER_MAGIC || magic == F2FS_SUPER_MAGIC ||
           magic == SQUASHFS_MAGIC || magic == EROFS_SUPER_MAGIC;
}

static __always_inline bool filesystem_is_memory(u64 magic)
{
    return magic == TMPFS_MAGIC || magic == RAMFS_MAGIC;
}

/* The lookup of a path that the caller is in, or NULL. It lasts until an open has been done. */
static __always_inline const struct nameidata *current_lookup(void)
{
    return PROBE_CURRENT(nameidata);
}

static __always_inline u64 mount_in_lookup(void)
{
    return (u64)PROBE(current_lookup(), path.mnt) - bpf_core_field_offset(struct mount, mnt);
}

/* From 6.19 storage comes from kmalloc_nolock(), which gives at most 8 KiB, its header included. */
#define MAX_STORAGE_BYTES 7680

#define INLINE_NAME_BYTES 32 /* the least that DNAME_INLINE_LEN is on a 64-bit kernel */

/* Where a dentry keeps a short name, or 0. The field became a union in 6.14. */
static __always_inline u64 inline_name_offset(void)
{
    const struct dentry *dentry = NULL;
    const struct dentry___before_6_14 *older = NULL;

    if (bpf_core_field_exists(dentry->d_shortname))
        return bpf_core_field_offset(dentry->d_shortname);
    return bpf_core_field_exists(older->d_iname) ? bpf_core_field_offset(older->d_iname) : 0;
}

/* From 6.14, execveat() with AT_EXECVE_CHECK asks whether a file may run, and runs nothing. */
static __always_inline bool exec_is_only_asked_about(const struct linux_binprm *bprm)
{
    return bpf_core_field_exists(bprm->is_check) && BPF_CORE_READ_BITFIELD(bprm, is_check);
}

/* For an open for exec: is it the kernel's own, of an interpreter, and not that of the file which
 * the caller named? From 6.8 the latter comes before `in_execve` is set (978ffcbf00d8). */
static __always_inline bool opens_an_interpreter(void)
{
    const struct task_struct *task = (const void *)address_of(current_task());

    return BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) &&
           !(bpf_core_field_exists(struct filename, uptr) && PROBE(current_lookup(), name, uptr));
}

/* On 7.3, binfmt_misc's T flag gives the interpreter the program's own arguments, with no others.
 */
static __always_inline bool interpreter_is_transparent(const struct linux_binprm *bprm)
{
    return bprm->interp_flags & BINPRM_FLAGS_TRANSPARENT_INTERP;
}

/* Whom the file sends SIGIO. From 6.12 that is allocated apart, and may be NULL (1934b212615d). */
static __always_inline const struct fown_struct *file_owner(const struct file *file)
{
    const struct file___before_6_12 *older = (const void *)file;

    if (bpf_core_field_exists(older->f_owner.pid))
        return (const void *)((u64)file + bpf_core_field_offset(older->f_owner));
    return PROBE(file, f_owner);
}

/* Before 6.5, splice() and sendfile() reach a socket without socket_sendmsg (dc97391e6610). */
static __always_inline bool splice_passes_no_hook(void)
{
    return bpf_core_field_exists(struct proto_ops, sendpage);
}

/* Is the kernel string at ADDRESS, cut off after SIZE bytes, this literal? */
#define STRING_COMPARE(address, literal, size)                                  \
    ({                                                                          \
        union {                                                                 \
            char bytes[(size) + 1];                                             \
            u64 words[(size) / 8 + 1];                                          \
        } text_ = {.words = {}}, wanted_ = {.words = {}};                       \
        u64 differ_ = 0;                                                        \
        __builtin_memcpy(&wanted_, literal, sizeof(literal));                   \
        bpf_probe_read_kernel_str(&text_, (size) + 1, (const void *)(address)); \
        _Pragma("unroll") for (u32 i_ = 0; i_ <= (size) / 8; i_++) differ_ |=   \
            text_.words[i_] ^ wanted_.words[i_];                                \
        differ_ == 0;                                                           \
    })
#define string_is(address, literal) STRING_COMPARE(address, literal, sizeof(literal))
#define string_starts(address, literal) STRING_COMPARE(address, literal, sizeof(literal) - 1)

/* The system call that the current task is in. */

#define NR_IO_URING_ENTER 426
#define NR_CLONE3 435

static __always_inline const struct pt_regs *syscall_registers(void)
{
    return (const struct pt_regs *)bpf_task_pt_regs(current_task());
}

#if defined(__TARGET_ARCH_x86)

#define TS_COMPAT 2
#define X32_SYSCALL_BIT 0x40000000

static __always_inline bool syscall_is_compat(void)
{
    return current_task()->thread_info.status & TS_COMPAT;
}

static __always_inline u32 syscall_number(void)
{
    return syscall_registers()->orig_ax & ~X32_SYSCALL_BIT;
}

static __always_inline bool syscall_has_narrow_pointers(void)
{
    return syscall_is_compat() || (syscall_registers()->orig_ax & X32_SYSCALL_BIT);
}

static __always_inline bool syscall_is_truncate(void)
{
    const u32 number = syscall_number();

    return syscall_is_compat() ? number == 92 || number == 193 : number == 76;
}

static __always_inline bool syscall_is_ftruncate(void)
{
    const u32 number = syscall_number();

    return syscall_is_compat() ? number == 93 || number == 194 : number == 77;
}

static __always_inline bool syscall_is_ioctl(void)
{
    const u32 number = syscall_number();

    return syscall_is_compat() ? number == 54 : number == 16 || number == 514;
}

/* sendto() or sendmsg(). */
static __always_inline bool syscall_is_send(void)
{
    const u32 number = syscall_number();

    return syscall_is_compat() ? number == 369 || number == 370 : number == 44 || number == 46;
}

/* clone(), clone3() or unshare(). */
static __always_inline bool syscall_copies_namespaces(void)
{
    const u32 number = syscall_number();

    return number == NR_CLONE3 ||
           (syscall_is_compat() ? number == 120 || number == 310 : number == 56 || number == 272);
}

static __always_inline u32 number_of_add_key(void)
{
    return syscall_is_compat() ? 286 : 248;
}

static __always_inline u32 syscall_second_int(void)
{
    const struct pt_regs *regs = syscall_registers();
    u64 cx = regs->cx, si = regs->si;

    asm volatile("" : "+r"(cx), "+r"(si));
    return syscall_is_compat() ? cx : si;
}

static __always_inline u32 syscall_first_int(void)
{
    const struct pt_regs *regs = syscall_registers();
    u64 bx = regs->bx, di = regs->di;

    asm volatile("" : "+r"(bx), "+r"(di));
    return syscall_is_compat() ? bx : di;
}

/* That of a 64-bit creat(), open() or openat(); or 0. */
static __always_inline u32 syscall_creation_mode(void)
{
    const struct pt_regs *regs = syscall_registers();
    const u32 number = syscall_is_compat() ? 0 : syscall_number();
    u64 si = regs->si, dx = regs->dx, r10 = regs->r10;

    asm volatile("" : "+r"(si), "+r"(dx), "+r"(r10));
    return number == 85 ? si : number == 2 ? dx : number == 257 ? r10 : 0;
}

/* The argv parameter of the execve() or execveat() in progress. */
static __always_inline u64 syscall_argv(void)
{
    const struct pt_regs *regs = syscall_registers();
    const u32 number = syscall_number();
    u64 cx = regs->cx, dx = regs->dx, si = regs->si;

    /* Each load keeps its own instruction, as CO-RE needs. */
    asm volatile("" : "+r"(cx), "+r"(dx), "+r"(si));
    if (syscall_is_compat())
        return (u32)(number == 358 ? dx : cx);
    return number == 322 || number == 545 ? dx : si;
}

/* Likewise envp, for a 64-bit caller; or 0. */
static __always_inline u64 syscall_envp(void)
{
    const struct pt_regs *regs = syscall_registers();
    u64 dx = regs->dx, r10 = regs->r10;

    asm volatile("" : "+r"(dx), "+r"(r10));
    return syscall_has_narrow_pointers() ? 0 : syscall_number() == 322 ? r10 : dx;
}

#else

#define TIF_32BIT 22

static __always_inline bool syscall_is_compat(void)
{
    return current_task()->thread_info.flags & (1UL << TIF_32BIT);
}

static __always_inline u32 syscall_number(void)
{
    return syscall_registers()->syscallno;
}

static __always_inline bool syscall_has_narrow_pointers(void)
{
    return syscall_is_compat();
}

static __always_inline bool syscall_is_truncate(void)
{
    const u32 number = syscall_number();

    return syscall_is_compat() ? number == 92 || number == 193 : number == 45;
}

static __always_inline bool syscall_is_ftruncate(void)
{
    const u32 number = syscall_number();

    return syscall_is_compat() ? number == 93 || number == 194 : number == 46;
}

static __always_inline bool syscall_is_ioctl(void)
{
    return syscall_number() == (syscall_is_compat() ? 54 : 29);
}

static __always_inline bool syscall_is_send(void)
{
    const u32 number = syscall_number();

    return syscall_is_compat() ? number == 290 || number == 296 : number == 206 || number == 211;
}

static __always_inline bool syscall_copies_namespaces(void)
{
    const u32 number = syscall_number();

    return number == NR_CLONE3 ||
           (syscall_is_compat() ? number == 120 || number == 337 : number == 220 || number == 97);
}

static __always_inline u32 number_of_add_key(void)
{
    return syscall_is_compat() ? 309 : 217;
}

static __always_inline u32 syscall_second_int(void)
{
    return syscall_registers()->regs[1];
}

static __always_inline u32 syscall_creation_mode(void)
{
    return !syscall_is_compat() && syscall_number() == 56 ? syscall_registers()->regs[3] : 0;
}

static __always_inline u32 syscall_first_int(void)
{
    return syscall_registers()->orig_x0;
}

static __always_inline u64 syscall_argv(void)
{
    const struct pt_regs *regs = syscall_registers();
    const bool compat = syscall_is_compat();
    u64 second = regs->regs[1], third = regs->regs[2];

    asm volatile("" : "+r"(second), "+r"(third));
    const u64 argv = syscall_number() == (compat ? 387 : 281) ? third : second;
    return compat ? (u32)argv : argv;
}

static __always_inline u64 syscall_envp(void)
{
    const struct pt_regs *regs = syscall_registers();
    u64 third = regs->regs[2], fourth = regs->regs[3];

    asm volatile("" : "+r"(third), "+r"(fourth));
    return syscall_is_compat() ? 0 : syscall_number() == 281 ? fourth : third;
}

#endif

/* These have consecutive numbers on every architecture. */
enum key_syscall {
    SYSCALL_ADD_KEY,
    SYSCALL_REQUEST_KEY,
    SYSCALL_KEYCTL,
    KEY_SYSCALLS
};

/* KEY_SYSCALLS or more for any other. */
static __always_inline u32 key_syscall(void)
{
    return syscall_number() - number_of_add_key();
}

/* From 6.13 the top bit of the nanoseconds notes that they have been looked at. */
static __always_inline u64 inode_changed_ns(const struct inode *inode)
{
    const struct inode___before_6_6 *oldest = (const void *)inode;
    const struct inode___before_6_11 *older = (const void *)inode;

    if (bpf_core_field_exists(inode->i_ctime_sec))
        return PROBE(inode, i_ctime_sec) * NSEC_PER_SEC + (PROBE(inode, i_ctime_nsec) & 0x7fffffff);
    if (bpf_core_field_exists(older->__i_ctime))
        return PROBE(older, __i_ctime.tv_sec) * NSEC_PER_SEC + PROBE(older, __i_ctime.tv_nsec);
    return PROBE(oldest, i_ctime.tv_sec) * NSEC_PER_SEC + PROBE(oldest, i_ctime.tv_nsec);
}
