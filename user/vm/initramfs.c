// SPDX-License-Identifier: Apache-2.0
/* The archive is in the "newc" form of the kernel's Documentation/driver-api/early-userspace/. */
#include "vm/machine.h"

#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "vm/protocol.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES (256U << 20)
#define OWN_PROGRAM "/proc/self/exe"

struct archive {
    struct arena arena;
    struct buf bytes;
    u32 count;
    struct error *error;
};

static void archive_done(struct archive *archive)
{
    arena_done(&archive->arena);
    buf_done(&archive->bytes);
}

static void put_padded(struct buf *out, const void *bytes, size_t size)
{
    buf_put(out, bytes, size);
    buf_put(out, "\0\0\0", -out->size % 4);
}

static void put_entry(struct archive *archive, const char *name, mode_t mode, const char *bytes,
                      size_t size)
{
    const u32 fields[] = {++archive->count, mode, 0, 0, 1, 0, size, 0, 0, 0, 0,
                          strlen(name) + 1, 0};

    buf_puts(&archive->bytes, "070701");
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        buf_printf(&archive->bytes, "%08x", fields[i]);
    put_padded(&archive->bytes, name, strlen(name) + 1);
    put_padded(&archive->bytes, bytes, size);
}

static int put_file(struct archive *archive, const char *name, const char *source)
{
    auto_buf struct buf contents = {};
    const int r = read_file_at(AT_FDCWD, source, MAX_FILE_BYTES, &contents);

    if (r < 0)
        return fail(archive->error, r, "cannot read %s, for the VM: %m", source);
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));)
        put_entry(archive, arena_copy(&archive->arena, name, slash - name), S_IFDIR | 0755, "", 0);
    put_entry(archive, name, S_IFREG | 0755, contents.data, contents.size);
    return 0;
}

struct listing {
    struct arena *arena;
    strings files;
};

static int list_object(struct dl_phdr_info *info, size_t size, void *data)
{
    struct listing *listing = data;

    if (info->dlpi_name[0] == '/')
        vec_push(listing->arena, &listing->files, info->dlpi_name);
    return 0;
}

strings own_files(struct arena *arena)
{
    struct listing listing = {arena, {}};

    vec_push(arena, &listing.files, OWN_PROGRAM);
    (void)dl_iterate_phdr(list_object, &listing);
    return listing.files;
}

static int put_programs(struct archive *archive)
{
    const strings files = own_files(&archive->arena);
    int r = access(LOADERS_CACHE, R_OK) < 0 ? 0 : put_file(archive, LOADERS_CACHE, LOADERS_CACHE);

    vec_foreach(file, &files)
        r = r ?: put_file(archive, streq(*file, OWN_PROGRAM) ? "/agbpf" : *file, *file);
    put_entry(archive, "/" GATEWAY_PROGRAM, S_IFLNK | 0777, "agbpf", strlen("agbpf"));
    return r;
}

/* A line of modules.dep names all that a module needs, and the last of them is loaded first. One
 * that has no line is built in, or else is missed in the guest. */
static int put_module(struct archive *archive, const char *folder, const char *dependencies,
                      const char *module, struct buf *list)
{
    struct arena *arena = &archive->arena;
    const char *line = dependencies, *name = arena_printf(arena, "/%s.ko", module);
    strings files = {};
    int r = 0;

    while (*line && !memmem(line, strcspn(line, ":"), name, strlen(name)))
        line += strcspn(line, "\n") + (strchr(line, '\n') != NULL);
    for (char *rest = arena_copy(arena, line, strcspn(line, "\n")), *file;
         (file = strsep(&rest, ": "));)
        if (*file)
            vec_push(arena, &files, file);
    for (size_t i = files.count; r == 0 && i-- > 0;) {
        const char *inside = arena_printf(arena, "/%s", basename(files.items[i]));

        if (strstr(buf_text(list), inside))
            continue;
        buf_printf(list, "%s\n", inside);
        r = put_file(archive, inside, arena_printf(arena, "%s/%s", folder, files.items[i]));
    }
    return r;
}

static int put_modules(struct archive *archive, const char *folder)
{
    static const char *const modules[] = {"virtio_pci", "virtio_console", "9pnet_virtio", "9p"};
    auto_buf struct buf dependencies = {}, list = {};
    int r = read_file_at(AT_FDCWD, arena_printf(&archive->arena, "%s/modules.dep", folder),
                         MAX_FILE_BYTES, &dependencies);

    if (r < 0)
        return fail(archive->error, r, "cannot read %s/modules.dep: %m", folder);
    for (size_t i = 0; r == 0 && i < COUNT_OF(modules); i++)
        r = put_module(archive, folder, buf_text(&dependencies), modules[i], &list);
    put_entry(archive, MODULES_FILE, S_IFREG | 0644, list.data, list.size);
    return r;
}

int write_initramfs(const struct machine *machine, int fd, struct error *error)
{
    CLEANUP(archive_done) struct archive archive = {.error = error};
    int r = put_programs(&archive) ?: put_modules(&archive, machine->modules);

    if (r < 0)
        return r;
    put_entry(&archive, "TRAILER!!!", 0, "", 0);
    r = buf_result(&archive.bytes) ?: write_all(fd, archive.bytes.data, archive.bytes.size);
    return r < 0 ? fail(error, r, "cannot write the VM's initramfs: %m") : 0;
}
