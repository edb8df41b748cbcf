// SPDX-License-Identifier: Apache-2.0
/* Whole files and folders. */
#pragma once

#include "base/buf.h"

#include <sys/stat.h>

/* Longer than a tick of the clock that change times come from. */
#define CLOCK_TICK_NS 20000000ULL

/* Appends to OUT. Returns -EFBIG beyond LIMIT bytes. */
int read_fd(int fd, size_t limit, struct buf *out);
int read_file_at(int dir, const char *path, size_t limit, struct buf *out);
int write_all(int fd, const void *bytes, size_t size);
/* These wait until FD can be read, or written, or has ended; and return false if it took longer
 * than PATIENCE_MS, which is -1 for ever. */
bool await_input(int fd, int patience_ms);
bool await_room(int fd, int patience_ms);
/* For a file that exists, such as a cgroup's. */
int write_text_at(int dir, const char *path, const char *text);
/* A reader sees the old contents or the new. With DURABLE, also after a power loss. */
int replace_file_at(int dir, const char *name, const void *bytes, size_t size, bool durable);
/* Likewise, durably and for all to read. */
int replace_public_file_at(int dir, const char *name, const void *bytes, size_t size);
/* Opens it, making it if need be, so that GROUP may read it; -1 is none. */
int create_shared_file(int dir, const char *name, int flags, gid_t group);
/* With no symlink on the way, since an agent may have made any name there. */
int open_plainly(const char *path, u64 flags);
int open_directory(const char *path);
/* Makes the folder and its parents as needed, and returns a descriptor for it. */
int open_made_directory(const char *path, mode_t mode);
/* As far as it can, following no link and entering no mount. */
void remove_tree(const char *path);
/* A listing of its own, which leaves DIR's position alone. */
DIR *list_directory(int dir);
/* The next entry but "." and "..". LISTING may be NULL. */
const struct dirent *next_entry(DIR *listing);
u64 changed_ns(const struct stat *status);
/* Waits until a further change would get a later change time than STATUS has. */
void let_change_time_settle(const struct stat *status);
/* The target of a symlink, or NULL. */
char *read_link_at(int dir, const char *path);
