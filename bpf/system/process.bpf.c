// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The floor between an agent's processes and all others. */
#include "exec/exec.h"

/* A runtime that is still setting up counts as an outsider. */
static __always_inline bool is_outsider(u32 agent, const struct task_struct *task)
{
    return !agent_encloses(agent, task_agent(task));
}

/* CRED is set when a driver signals for a process that asked earlier, and is not current. */
SEC("lsm/task_kill")
int HOOK(on_kill, struct task_struct *p, void *unused, int sig, const struct cred *cred)
{
    const u32 agent = is_set(cred) ? 0 : current_agent();

    if (!agent || !is_outsider(agent, p))
        return 0;
    if (sig == 0)
        return hook_result(refuse_probe(agent, FLOOR_SIGNAL, CALL_EXISTS, 0, PROBE_SIGNAL));
    return hook_result(refuse(agent, FLOOR_SIGNAL, CALL_SIGNAL, p->tgid));
}

/* Also guards /proc/PID/{mem,environ,fd,root,cwd}, process_vm_readv() and pidfd_getfd(). */
SEC("lsm/ptrace_access_check")
int HOOK(on_ptrace, struct task_struct *child, u32 mode)
{
    const u32 agent = current_agent();

    if (!agent)
        return 0;
    if (!(mode & PTRACE_MODE_ATTACH))
        return is_outsider(agent, child)
                   ? hook_result(refuse_probe(agent, FLOOR_PTRACE, CALL_INSPECT, 0, PROBE_INSPECT))
                   : 0;
    /* A process in a nested agent is under rules that this one is not, and the other way round. */
    if (task_agent(child) != agent)
        return hook_result(refuse(agent, FLOOR_PTRACE, CALL_PTRACE, child->tgid));

    const u64 exe_file = address_of(child->mm->exe_file);
    return exe_file ? hook_result(judge_tracing(exe_file, agent, child->tgid)) : 0;
}

/* An outside debugger's child may ask for it. What matters is an agent becoming the tracer. */
SEC("lsm/ptrace_traceme")
int HOOK(on_traceme, struct task_struct *parent)
{
    const u32 agent = current_agent(), tracer = agent ? task_agent(parent) : 0;

    if (!tracer || tracer == agent)
        return 0;
    return hook_result(refuse(agent, FLOOR_PTRACE, CALL_PTRACE, parent->tgid));
}

static __always_inline int judge_adjustment(const struct task_struct *task)
{
    const u32 agent = current_agent();

    if (!agent || !is_outsider(agent, task))
        return 0;
    return hook_result(refuse(agent, FLOOR_PROCESS, CALL_ADJUST, task->tgid));
}

#define ADJUSTMENT(name, hook)            \
    SEC("lsm/" #hook)                     \
    int HOOK(name, struct task_struct *p) \
    {                                     \
        return judge_adjustment(p);       \
    }

ADJUSTMENT(on_setrlimit, task_setrlimit)
ADJUSTMENT(on_setnice, task_setnice)
ADJUSTMENT(on_setioprio, task_setioprio)
ADJUSTMENT(on_setscheduler, task_setscheduler)
ADJUSTMENT(on_movememory, task_movememory)

/* Conditions trust the running file, and the loader check the auxiliary vector. */
SEC("lsm/task_prctl")
int HOOK(on_prctl, int option, u64 arg2)
{
    if (option != PR_SET_MM ||
        (arg2 != PR_SET_MM_EXE_FILE && arg2 != PR_SET_MM_AUXV && arg2 != PR_SET_MM_MAP))
        return 0;
    return forbid(FLOOR_PROCESS, CALL_SET_MM, 0);
}
