// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Keeps the record of core/nest.h. No security hook sees a new user namespace or a copied mount, so
 * these follow the kernel's own functions. Each creation on the host sets or clears its entry.
 *
 * The kernel skips such a program while it is already running on that CPU. Mounts are copied under
 * one lock, so none is missed; a namespace that is missed gets no capability.
 */
#include "core/member.h"
#include "core/nest.h"

static __always_inline void forget_nest(u32 inode)
{
    remove_from_share(&nests, &inode, &nest_shares, offsetof(struct nest, agent));
}

static __always_inline void forget_copy(u64 mount)
{
    remove_from_share(&copied_mounts, &mount, &copy_shares, offsetof(struct copied_mount, agent));
}

static __always_inline u64 returned_by(void *context)
{
    u64 value = 0;

    bpf_get_func_ret(context, &value);
    return value;
}

static __always_inline struct nest describe_nest(u64 address, struct holder holder)
{
    const u64 mounts = address_of(current_task()->nsproxy->mnt_ns);
    const struct nest *outer = nest_at(owner_of_callers_mounts());

    if (outer)
        return (struct nest){address, outer->home_id, outer->home_inode, holder.agent,
                             holder.serial};
    return (struct nest){address, mount_namespace_id(mounts),
                         PROBE((const struct mnt_namespace *)mounts, ns.inum), holder.agent,
                         holder.serial};
}

SEC("fexit/create_user_ns")
int HOOK(on_create_user_ns, struct cred *new)
{
    if ((int)returned_by(ctx))
        return 0;

    const u32 inode = new->user_ns->ns.inum;
    const struct holder holder = holder_of(current_agent());

    forget_nest(inode);
    if (!holder.agent)
        return 0;

    const struct nest nest = describe_nest(address_of(new->user_ns), holder);
    add_to_share(&nests, &inode, &nest, &nest_shares, holder, MAX_NESTS);
    return 0;
}

SEC("fentry/retire_userns_sysctls")
int HOOK(on_retire_userns_sysctls, struct user_namespace *ns)
{
    forget_nest(ns->ns.inum);
    return 0;
}

/* A copy of a whole namespace keeps covered what was covered, where a name may be allowed only for
 * what covers it. From Linux 7.0 open_tree() can copy a part of the agent's home, which gets no
 * path. */
static __always_inline u64 original_to_record(u64 mount)
{
    const u64 original = original_of(mount);

    return original != mount || syscall_copies_namespaces() ? original : 0;
}

SEC("fexit/clone_mnt")
int HOOK(on_clone_mnt, struct mount *old)
{
    const u64 mount = returned_by(ctx);
    const struct holder holder = holder_of(current_agent());

    if (mount >= (u64)-MAX_ERRNO)
        return 0;
    forget_copy(mount);
    if (!holder.agent)
        return 0;

    const struct copied_mount copy = {original_to_record(address_of(old)), holder.agent,
                                      holder.serial};
    if (copy.original)
        add_to_share(&copied_mounts, &mount, &copy, &copy_shares, holder, MAX_COPIED_MOUNTS);
    return 0;
}

/* It is called for every mount that is freed. */
SEC("fentry/__fsnotify_vfsmount_delete")
int HOOK(on___fsnotify_vfsmount_delete, struct vfsmount *mnt)
{
    forget_copy(mount_of(mnt));
    return 0;
}
