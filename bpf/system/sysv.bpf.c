// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* System V shared memory, semaphores and message queues. Learning an object's id gives nothing, so
 * only its use is judged. */
#include "core/event.h"
#include "core/ipc.h"

/* Who made each, by the address of its struct kern_ipc_perm. Outsiders' have no entry. */
MAP(ipc_makers, HASH, MAX_IPC_OBJECTS, u64, struct holder, BPF_F_NO_PREALLOC);
MAP(ipc_shares, ARRAY, MAX_AGENTS, u32, struct share, 0);

VERIFIED_ONCE int forget_ipc_maker(u64 object)
{
    remove_from_share(&ipc_makers, &object, &ipc_shares, 0);
    return 0;
}

/* Returns false if there is no room. */
VERIFIED_ONCE int note_ipc_maker(u64 object, u32 agent)
{
    const struct holder maker = holder_of(agent);

    forget_ipc_maker(object);
    return !agent ||
           add_to_share(&ipc_makers, &object, &maker, &ipc_shares, maker, MAX_IPC_OBJECTS);
}

#define AROUND(object, type, member) \
    ((const type *)((object) - bpf_core_field_offset(type, member)))

/* Of an object from before the attach, the kernel knows a segment's maker, and the last users of
 * the other kinds. No process can become one of those while it is refused. */
static __always_inline bool was_in_use_within(u64 object, u32 kind, u32 agent)
{
    if (!bpf_core_type_exists(struct shmid_kernel))
        return false;
    if (kind == CALL_SHARED_MEMORY)
        return process_is_own(agent,
                              (u64)PROBE(AROUND(object, struct shmid_kernel, shm_perm), shm_cprid));
    if (kind == CALL_SEMAPHORES) {
        const u64 first = (u64)AROUND(object, struct sem_array, sem_perm) +
                          bpf_core_field_offset(struct sem_array, sems);

        return process_is_own(agent, (u64)PROBE((const struct sem *)first, sempid));
    }

    const struct msg_queue *queue = AROUND(object, struct msg_queue, q_perm);
    return process_is_own(agent, (u64)PROBE(queue, q_lspid)) ||
           process_is_own(agent, (u64)PROBE(queue, q_lrpid));
}

VERIFIED_ONCE int ipc_is_own(u64 object, u32 kind, u32 agent)
{
    if (made_within(agent, bpf_map_lookup_elem(&ipc_makers, &object)))
        return true;
    if (!was_in_use_within(object, kind, agent))
        return false;
    note_ipc_maker(object, agent);
    return true;
}

/* ipcs and PostgreSQL look at objects to find out whose they are, which is refused QUIETLY. */
static __always_inline int judge_use(const struct kern_ipc_perm *object, u32 kind, bool quietly)
{
    const u32 agent = is_set(object) ? current_agent() : 0;

    if (!agent || ipc_is_own(address_of(object), kind, agent))
        return 0;
    return hook_result(quietly ? refuse_probe(agent, FLOOR_IPC, CALL_IPC_OBJECT, 0, PROBE_IPC)
                               : refuse(agent, FLOOR_IPC, kind, object->id));
}

#define IPC_HOOKS(name, control, use, kind)                                 \
    SEC("lsm/" #name "_alloc_security")                                     \
    int HOOK(on_##name##_alloc, struct kern_ipc_perm *perm)                 \
    {                                                                       \
        const u32 agent = current_cgroup_agent();                           \
                                                                            \
        return note_ipc_maker(address_of(perm), agent)                      \
                   ? 0                                                      \
                   : hook_result(refuse(agent, FLOOR_FAULT, CALL_NONE, 0)); \
    }                                                                       \
    SEC("lsm/" #name "_free_security")                                      \
    int HOOK(on_##name##_free, struct kern_ipc_perm *perm)                  \
    {                                                                       \
        forget_ipc_maker(address_of(perm));                                 \
        return 0;                                                           \
    }                                                                       \
    SEC("lsm/" #name "_" #control)                                          \
    int HOOK(on_##control, struct kern_ipc_perm *perm, int cmd)             \
    {                                                                       \
        return judge_use(perm, kind, cmd > IPC_SET);                        \
    }                                                                       \
    SEC("lsm/" #name "_" #use)                                              \
    int HOOK(on_##use, struct kern_ipc_perm *perm)                          \
    {                                                                       \
        return judge_use(perm, kind, false);                                \
    }

IPC_HOOKS(shm, shmctl, shmat, CALL_SHARED_MEMORY)
IPC_HOOKS(sem, semctl, semop, CALL_SEMAPHORES)
IPC_HOOKS(msg_queue, msgctl, msgsnd, CALL_MESSAGES)

/* For each message, and a refusal only hides it. To a TARGET that waits, the sender hands it over.
 */
SEC("lsm/msg_queue_msgrcv")
int HOOK(on_msgrcv, struct kern_ipc_perm *perm, void *unused, struct task_struct *target)
{
    if (address_of(target) == address_of(current_task()))
        return judge_use(perm, CALL_MESSAGES, true);

    const u32 agent = task_agent(target);
    return !agent || ipc_is_own(address_of(perm), CALL_MESSAGES, agent) ? 0 : -EACCES;
}
