// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Reading, writing and deleting one file. */
#include "fs/file.h"

#include "core/nest.h"
#include "core/seal.h"
#include "exec/exec.h"
#include "fs/cache.h"
#include "fs/exposure.h"
#include "fs/foreign.h"
#include "fs/mount_point.h"
#include "fs/own.h"
#include "fs/queue.h"
#include "fs/review.h"

VERIFIED_ONCE int judge_file_layer(struct work *work)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    const u32 questions = work->call.questions;

    match_path(work, SUBJECT_FILE, MATCH_TARGET, &work->call.target);
    if (questions & QUESTION(OP_DELETE))
        return rule_as(work, OP_DELETE, OP_DELETE);
    if (questions & QUESTION(ASK_SYMLINK))
        return rule_as(work, ASK_SYMLINK, OP_WRITE);
    if (questions & QUESTION(ASK_LIST))
        return rule_as(work, ASK_LIST, OP_READ);
    if (questions == QUESTION(OP_READ))
        return unless_unsealed(work, rule_as(work, OP_READ, OP_READ));

    const u32 ruling = rule_as(work, OP_WRITE, OP_WRITE);
    if (questions & QUESTION(OP_READ))
        return stricter_ruling(ruling, rule_as(work, OP_READ, OP_READ));
    return ruling;
}

static __always_inline u32 recorded_op(u32 questions)
{
    if (questions & QUESTION(OP_DELETE))
        return OP_DELETE;
    return questions & (QUESTION(OP_WRITE) | QUESTION(ASK_SYMLINK)) ? OP_WRITE : OP_READ;
}

/* null, zero, full, random and urandom: a container's stdin is often the host's /dev/null. */
static __always_inline bool is_harmless_device(const struct file_facts *file)
{
    return file->mode == S_IFCHR && MAJOR(file->device) == 1 && MINOR(file->device) < 10 &&
           ((1 << MINOR(file->device)) & 0x3a8);
}

/* The conditions of `when: {file: ...}`. This has a frame of its own, since judge_file()'s is on
 * the deepest chain of calls. */
VERIFIED_ONCE int test_file(struct work *work, const struct file_facts *file)
{
    if (!work || !file)
        return 0;
    const u32 agent = work->call.agent;

    if ((work->call.flags & FILE_READ_AS_FOUND) && any_layer_has(agent, TABLE_NOT_PUBLIC))
        work->call.not_public = walk_finds_closed(work, file->mount, file->dentry);
    if (work->call.flags & CALL_BY_VERSION)
        take_version(work, file->inode);
    work->call.foreign =
        is_foreign(agent, file->dentry, recorded_op(work->call.questions) != OP_READ);
    return 0;
}

static __always_inline int judge_facts(const struct file_facts *file, u32 agent, u32 questions,
                                       u32 flags, bool uses_memos)
{
    if (!file)
        return -EPERM;
    const u32 op = recorded_op(questions);
    int refusal = classify_file(file, agent, op != OP_READ);

    if (flags & FILE_NEW_DEVICE)
        refusal = FLOOR_RULING(FLOOR_DEVICE);
    if (refusal == SPECIAL_OWN || (refusal == SPECIAL_FREE && !(flags & FILE_NAME_ONLY)))
        return 0;
    if (refusal == SPECIAL_INSPECTS)
        return refuse_probe(agent, FLOOR_PTRACE, CALL_INSPECT, 0, PROBE_INSPECT);

    auto_work struct work *work = work_claim(agent);
    if (!work)
        return refuse_unjudged(agent);

    struct name *target = &work->call.target;
    const int lost = walk_name(work, target, INPUT_TARGET, file->mount, file->dentry, 0);
    if (lost == FLOOR_RULING(FLOOR_UNREACHABLE) && is_harmless_device(file))
        return 0;
    name_set_mode(work, target, file->mode);
    append_path(work, target);
    work->event.form = TARGET_PATH;
    if (lost || refusal > SPECIAL_FREE)
        return refuse_call(work, refusal > SPECIAL_FREE ? refusal : lost, op);

    work->event.flags = (flags & FILE_FOUND ? EVENT_FOUND : 0);
    work->event.flags |= (flags & FILE_IF_ABSENT ? EVENT_IF_ABSENT : 0);
    work->call.flags = flags;
    work->call.questions = questions;
    test_file(work, file);
    if (flags & FILE_TEMPORARY)
        work->call.digest_size = target->size - target->leaf_size;

    if (uses_memos)
        judge_or_recall(work, KIND_FILE, judge_file_layer);
    else
        judge_layers(work, KIND_FILE, judge_file_layer);

    const int result = unless_spared(work, conclude(work));
    return (work->call.flags & FILE_MOUNT_POINT) && work->call.meets_review ? -EEXIST : result;
}

VERIFIED_ONCE int judge_file(const struct file_facts *file, u32 agent, u32 questions, u32 flags)
{
    return judge_facts(file, agent, questions, flags, false);
}

/* No other call comes again often enough to be worth its program's time to load. */
VERIFIED_ONCE int judge_opened(const struct file_facts *file, u32 agent, u32 questions, u32 flags)
{
    return judge_facts(file, agent, questions, flags, true);
}

VERIFIED_ONCE int is_layer_open(const struct file_facts *named, u64 inode)
{
    if (named && credentials_are_borrowed() &&
        (inode != named->inode || mount_is_internal(named->mount)))
        return true;
    return is_opened_beneath((u64)PROBE((const struct inode *)inode, i_sb));
}

static __always_inline bool is_plain_read(const struct task_struct *task, const struct file *file,
                                          const struct inode *inode)
{
    const u32 mode = inode->i_mode & S_IFMT;

    return !(file->f_flags & (O_ACCMODE | O_CREAT | O_TRUNC | O_FOR_EXEC)) &&
           (mode == S_IFREG || mode == S_IFDIR) && task->cred == task->real_cred;
}

static __always_inline int judge_open(struct file *file, struct inode *inode, u32 agent)
{
    const struct file_facts facts = gather_file(&file->f_path);
    const bool is_layer = is_layer_open(&facts, address_of(inode));
    const u32 mode = inode->i_mode & S_IFMT, open_flags = file->f_flags;
    u32 flags = 0;

    const int unsealed =
        mode == S_IFREG && !(file->f_mode & FMODE_WRITE)
            ? judge_exposure(&facts, inode, is_layer, open_flags & O_FOR_EXEC, agent)
            : 0;
    if (unsealed)
        return unsealed;
    if (is_layer) {
        if (open_flags & O_FOR_EXEC)
            watch_layer(inode);
        return 0;
    }
    if (mode == S_IFREG && facts.magic == MQUEUE_MAGIC && !may_open_queue(file, inode, agent))
        return refuse(agent, FLOOR_IPC, CALL_QUEUE, 0);

    u32 questions = open_questions(file, mode);
    if (open_flags & O_FOR_EXEC)
        return judge_elf_interpreter(&facts, agent);
    if ((file->f_mode & FMODE_CREATED) && makes_mount_point(agent)) {
        flags = FILE_MOUNT_POINT | CALL_EXCUSED | CALL_NEEDS_NO_ANSWER | CALL_UNREMARKABLE;
        questions |= QUESTION(OP_WRITE);
    } else if (file->f_mode & FMODE_CREATED) {
        /* Writing was settled at path_mknod, and a restart would now fail under O_EXCL. */
        questions &= ~QUESTION(OP_WRITE);
        flags = CALL_NEEDS_NO_ANSWER;
    } else if (open_flags & O_CREAT) {
        flags = FILE_FOUND;
    } else if (open_flags & O_TMPFILE_BIT) {
        flags = FILE_TEMPORARY;
    }
    if (questions != QUESTION(OP_WRITE) && !(flags & (CALL_UNCOUNTED | FILE_TEMPORARY)))
        flags |= FILE_READ_AS_FOUND;
    if (!questions)
        return 0;
    flags |= own_flag(inode, agent, file->f_mode & FMODE_WRITE);

    const int result = judge_opened(&facts, agent, questions, flags);
    return claim_if_spared(inode, agent, file->f_mode & FMODE_WRITE, result);
}

SEC("lsm/file_open")
int HOOK(on_open, struct file *file)
{
    const struct task_struct *task = current_task();
    const u32 member = task_cgroup_agent(task);
    struct inode *inode = file->f_inode;

    if (member && is_plain_read(task, file, inode) &&
        read_is_known_allowed(task, file, inode, member))
        return 0;
    barrier(); /* or what both ways read would be kept on the stack, which is short here */

    const u32 agent = is_runtime_of(member, bpf_get_current_task()) ? 0 : member;
    const bool writes = file->f_mode & FMODE_WRITE;
    if (writes)
        forget_digest(inode);
    if (writes && !admit_writer(inode, agent))
        return -ETXTBSY;
    if (!agent) {
        note_exposure(file, inode, writes);
        return 0;
    }
    if (writes && custody_serial(inode, READABLE(file, file)->f_path.dentry))
        return -ETXTBSY;

    const int result = in_charge(agent) ? judge_open(file, inode, agent) : 0;
    /* No agent verifies, and one could pretend to while a refused open of its own was the writer.
     */
    if (result == 0 && writes)
        note_exposure(file, inode, writes);
    return hook_result(result);
}

static __always_inline int judge_existing(const struct path *path, struct inode *inode, u32 flags)
{
    const u32 agent = agent_to_judge();

    if (!agent)
        return 0;
    const struct file_facts facts = gather_file(path);
    const int result = judge_file(&facts, agent, QUESTION(OP_WRITE),
                                  flags | (inode ? own_flag(inode, agent, false) : 0));

    return hook_result(inode ? claim_if_spared(inode, agent, false, result) : result);
}

/* A name in DIRECTORY that is made with MODE, or removed if that is 0. */
static __always_inline int judge_entry(const struct path *directory, const struct dentry *dentry,
                                       u32 mode, u32 question, u32 flags)
{
    const u32 agent = agent_to_judge();

    if (!agent)
        return 0;
    if (!mode && would_unmount(dentry))
        return -EBUSY;
    struct file_facts facts = gather_name(directory, dentry);
    struct inode *inode = dentry->d_inode;
    if (mode)
        facts.mode = mode;
    else if (inode)
        flags |= own_flag(inode, agent, false);
    if (mode == S_IFDIR ? sets_up_sandbox(agent) : mode == S_IFREG && makes_mount_point(agent))
        flags |= CALL_EXCUSED;
    if (!mode && inode && is_spent_mount_point(inode, agent))
        flags |= CALL_NEEDS_NO_ANSWER;

    /* A name that goes leaves nothing to read, and a new file is claimed when it is opened. */
    const int result = judge_file(&facts, agent, QUESTION(question), flags | FILE_NAME_ONLY);
    return hook_result(result > 0 ? 0 : result);
}

SEC("lsm/path_mknod")
int HOOK(on_mknod, const struct path *dir, struct dentry *dentry, u16 mode)
{
    const u32 type = mode & S_IFMT;
    const struct dentry *name = READABLE(dentry, dentry);
    const u64 magic = name->d_sb->s_magic;
    u32 flags = name->d_hash.pprev ? 0 : FILE_IF_ABSENT;

    /* Nothing can be made in /proc. An O_CREAT open of a name there, as by `>/dev/stdout`, comes
     * here before its lookup, and what it finds is judged when that is opened. */
    if (magic == PROC_SUPER_MAGIC)
        return 0;
    if (type == S_IFCHR || type == S_IFBLK)
        flags = FILE_NEW_DEVICE;
    /* If it does exist after all, it is judged again when it is opened. */
    if ((!type || type == S_IFREG) && all_writers_are_seen(magic))
        flags |= CALL_OWN_FILE;
    return judge_entry(dir, dentry, S_IFREG, OP_WRITE, flags);
}

SEC("lsm/path_mkdir")
int HOOK(on_mkdir, const struct path *dir, struct dentry *dentry)
{
    return judge_entry(dir, dentry, S_IFDIR, OP_WRITE, 0);
}

/* Git tries symlinks out in each new submodule's folder, with one that leads to "testing" beside
 * it. Any name there may be a repository's, and so all are guarded alike: that link bypasses
 * nothing. */
static __always_inline bool is_gits_trial(struct dentry *dentry, const char *target)
{
    if (!string_is(target, "testing") || PROBE(dentry, d_name.len) != sizeof("tXXXXXX") - 1 ||
        !string_starts(PROBE(dentry, d_name.name), "t"))
        return false;
    for (int depth = 0; depth < 8; depth++) {
        dentry = PROBE(dentry, d_parent);
        if (string_is(PROBE(dentry, d_name.name), "modules"))
            return string_is(PROBE(PROBE(dentry, d_parent), d_name.name), ".git");
    }
    return false;
}

SEC("lsm/path_symlink")
int HOOK(on_symlink, const struct path *dir, struct dentry *dentry, const char *old_name)
{
    return judge_entry(dir, dentry, S_IFLNK,
                       is_gits_trial(dentry, old_name) ? OP_WRITE : ASK_SYMLINK, 0);
}

SEC("lsm/path_unlink")
int HOOK(on_unlink, const struct path *dir, struct dentry *dentry)
{
    return judge_entry(dir, dentry, 0, OP_DELETE, 0);
}

SEC("lsm/path_rmdir")
int HOOK(on_rmdir, const struct path *dir, struct dentry *dentry)
{
    return judge_entry(dir, dentry, 0, OP_DELETE, 0);
}

SEC("lsm/path_chmod")
int HOOK(on_chmod, const struct path *path, u16 mode)
{
    /* It changes nothing that the file says, unless it lets others write. */
    struct inode *inode = path->dentry->d_inode;
    const bool opens_up = !is_set(inode) || (mode & ~inode->i_mode & (S_IWGRP | S_IWOTH));

    return judge_existing(path, inode, opens_up ? 0 : CALL_EXCUSED);
}

SEC("lsm/path_chown")
int HOOK(on_chown, const struct path *path)
{
    return judge_existing(path, path->dentry->d_inode, 0);
}

/* O_TRUNC was judged with its open. A descriptor that ftruncate() accepts can already write, so
 * only a denial applies to it. */
static __always_inline int judge_truncation(const struct path *path, struct inode *inode)
{
    if (inode)
        forget_digest(inode);
    if (inode && current_agent() && custody_serial(inode, path->dentry))
        return -ETXTBSY;

    const bool is_open = syscall_is_ftruncate();
    return is_open || syscall_is_truncate()
               ? judge_existing(path, inode, is_open ? CALL_ASK_PASSES : 0)
               : 0;
}

SEC("lsm/path_truncate")
int HOOK(on_truncate, const struct path *path)
{
    return judge_truncation(path, path->dentry->d_inode);
}

SEC("lsm/file_truncate")
int HOOK(on_file_truncate, struct file *file)
{
    return judge_truncation(&file->f_path, file->f_inode);
}
