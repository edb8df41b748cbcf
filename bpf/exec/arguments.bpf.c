// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* For sleepable hooks only: user pages may have to be faulted in. */
#include "exec/arguments.h"

#include "core/siphash.h"

/* The kernel takes at most 6 MiB of arguments and their pointers, which is fewer chunks. */
#define MAX_CHUNKS (1 << 20)

static __always_inline int arguments_failed(struct work *work)
{
    work->arguments.failed = true;
    return 1;
}

static __always_inline bool find_caller_argument(struct work *work)
{
    struct arguments *args = &work->arguments;
    const u32 index =
        work->exec.caller_count -
        (work->exec.levels[at_most(work->exec.level, MAX_EXEC_LEVELS - 1)].count - args->index);
    const u32 width = syscall_has_narrow_pointers() ? 4 : 8;

    args->address = 0;
    args->in_kernel = false;
    return !args->vector ||
           bpf_copy_from_user(&args->address, at_most(width, 8),
                              (const void *)(args->vector + (u64)index * width)) == 0;
}

/* Points `address` at the next argument. */
VERIFIED_ONCE int find_argument(struct work *work)
{
    if (!work)
        return false;
    struct arguments *args = &work->arguments;

    if (args->contiguous || args->index < work->exec.prefix_words)
        return true;
    if (args->index > work->exec.prefix_words || !args->filename)
        return find_caller_argument(work);
    args->address = args->filename;
    args->in_kernel = true;
    return true;
}

/* Reads up to CHUNK_BYTES - 1 bytes and a NUL. Returns how many bytes, or a negative errno. */
static __always_inline long read_chunk(struct work *work)
{
    const char *address = (const char *)work->arguments.address;
    u8 *chunk = &work->input[INPUT_CHUNK];

    /* The kernel makes an empty argv into one empty argument. */
    if (!address) {
        chunk[0] = '\0';
        return 0;
    }
    if (work->arguments.in_kernel)
        return bpf_probe_read_kernel_str(chunk, CHUNK_BYTES, address) - 1;

    long size = bpf_probe_read_user_str(chunk, CHUNK_BYTES, address);
    if (size < 0) {
        /* The second page need not exist, if the string ends before it. */
        bpf_copy_from_user(chunk, 1, address);
        bpf_copy_from_user(chunk, 1, address + CHUNK_BYTES - 1);
        size = bpf_probe_read_user_str(chunk, CHUNK_BYTES, address);
    }
    /* The size counts the NUL, except that some kernels say 0 for an empty string. */
    return size > 0 ? size - 1 : size;
}

VERIFIED_ONCE int hash_chunk(struct work *work, u32 size)
{
    if (!work)
        return 1;
    u8 *chunk = &work->input[INPUT_CHUNK];

    *(u64 *)&chunk[at_most(size, CHUNK_BYTES - 1)] = 0;
    hash_word(work, size);
    for (u32 i = 0; i < CHUNK_BYTES && i < size; i += sizeof(u64))
        hash_word(work, *(u64 *)&chunk[i]);
    return 0;
}

/* One byte of argv[0]. A leading dash, as a login shell has, is no part of the name. */
static __always_inline int take_name_byte(struct work *work)
{
    struct arguments *args = &work->arguments;
    const u8 byte = work->input[INPUT_CHUNK + work->scan.offset++ % CHUNK_BYTES];

    if (byte == '/')
        args->name_size = 0;
    else if (args->name_size < MAX_NAME_BYTES && (byte != '-' || args->name_size))
        work->input[INPUT_ARGV0 + args->name_size++ % 256] = byte;
    return 0;
}

DEFINE_LOOP(take_name, take_name_byte)

/* SIZE includes the NUL of an argument's last chunk. */
static __always_inline void record_chunk(struct work *work, u64 size)
{
    const u32 used = work->event.text_size;
    const u64 room = used < work->arguments.text_limit ? work->arguments.text_limit - used : 0;
    const u64 taken = at_most(size < room ? size : room, CHUNK_BYTES);

    bpf_probe_read_kernel(&work->text[at_most(used, EVENT_TEXT_MAX)], taken,
                          &work->input[INPUT_CHUNK]);
    work->event.text_size += taken;
    work->arguments.bytes += size;
}

VERIFIED_ONCE int step_lane(struct work *work, const struct table_header *table, u32 index)
{
    const u64 lane = known_below(index, MAX_LANES);

    if (!work || !table)
        return 1;
    progress_step(&work->progress[lane], &table->lanes[lane], work->matches[MATCH_WORD].words[lane],
                  work->arguments.option);
    work->matches[MATCH_WORD].words[lane] = 0;
    return index + 1 >= table->lane_count;
}

VERIFIED_ONCE int step_lanes(struct work *work)
{
    const struct table_header *table = work ? table_header(work->call.generation) : NULL;

    for (u32 lane = 0; lane < MAX_LANES; lane++)
        if (step_lane(work, table, lane))
            break;
    return 0;
}

static __always_inline void match_chunk(struct work *work, u32 size, bool last)
{
    if (!work->arguments.in_word) {
        work->arguments.option = is_option(work->input[INPUT_CHUNK], work->input[INPUT_CHUNK + 1]);
        match_restart(work, SUBJECT_WORD, MATCH_WORD);
    }
    match_feed(work, INPUT_CHUNK, size + last);
    if (last)
        step_lanes(work);
}

VERIFIED_ONCE int take_first_chunk(struct work *work, u32 size, u32 last)
{
    if (!work)
        return 1;
    work->scan.offset = 0;
    take_name(work, size);
    hash_chunk(work, size);
    if (last) {
        work->input[INPUT_ARGV0 + work->arguments.name_size % 256] = '\0';
        hash_finish(work);
        work->arguments.first_digest = work->hash.v[0];
        hash_start(work);
    }
    return 0;
}

/* Chunks start at the same places in every pass, so equal arguments have equal digests. */
static __always_inline int take_chunk(struct work *work)
{
    struct arguments *args = &work->arguments;

    if (!args->in_word && !find_argument(work))
        return arguments_failed(work);
    const long size = read_chunk(work);
    if (size < 0)
        return arguments_failed(work);
    const bool last = size < CHUNK_BYTES - 1;

    record_chunk(work, size + last);
    if (args->index == 0) {
        take_first_chunk(work, size, last);
    } else {
        if (args->matching)
            match_chunk(work, size, last);
        if (args->hashing && args->index > args->skip)
            hash_chunk(work, size);
    }
    args->address += size + last;
    args->in_word = !last;
    args->index += last;
    return args->index >= args->count;
}

DEFINE_LOOP(take_chunks, take_chunk)

VERIFIED_ONCE int read_arguments(struct work *work, u32 count, u32 flags, u64 address)
{
    if (!work)
        return false;
    struct arguments *args = &work->arguments;

    args->contiguous = address != 0;
    args->in_kernel = !address;
    args->address =
        address ?: address_of(&work->exec.prefix[at_most(work->exec.prefix_offset, PREFIX_BYTES)]);
    args->count = count;
    args->hashing = flags & READ_HASH;
    args->matching = flags & READ_MATCH;
    args->index = args->bytes = args->name_size = args->in_word = args->failed = 0;
    work->event.text_size = work->call.digest_size;
    args->text_limit = work->call.digest_size + MAX_RECORDED_ARGV;

    hash_start(work);
    take_chunks(work, MAX_CHUNKS);
    hash_finish(work);
    args->rest_digest = work->hash.v[0];
    work->event.detail = args->bytes;
    return !args->failed && args->index == count;
}
