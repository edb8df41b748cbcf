"""reexec.py CGROUP: has systemd execute itself again, and be in CGROUP for just the end of that exec."""

import ctypes
import glob
import os
import signal
import struct
import sys

CLASS_CONTENT, MARK_ADD, MARK_FLUSH, OPEN_PERMISSION, ALLOW, AT_FDCWD = 4, 1, 0x80, 0x10000, 1, -100

libc = ctypes.CDLL(None)
group = libc.fanotify_init(CLASS_CONTENT, os.O_RDONLY)


def watch(path):
    for flags, mask in ((MARK_FLUSH, 0), (MARK_ADD, OPEN_PERMISSION)):
        assert libc.fanotify_mark(group, flags, ctypes.c_uint64(mask), AT_FDCWD, path.encode()) == 0


def allow(fd):
    os.write(group, struct.pack("iI", fd, ALLOW))


def move_once_stalled(cgroup):
    """Returns the open for which PID 1 waits."""
    while True:
        fd, pid = struct.unpack("16xii", os.read(group, 24))
        if pid == 1:
            with open(f"/sys/fs/cgroup/{cgroup}/cgroup.procs", "w") as processes:
                processes.write("1")
            return fd
        allow(fd)


# The kernel opens the loader before the exec's commit, and the loader opens the C library after it.
watch(glob.glob("/lib*/ld-linux-*64.so.?")[0])
os.kill(1, signal.SIGTERM)
loader = move_once_stalled(sys.argv[1])
watch(f"/lib/{os.uname().machine}-linux-gnu/libc.so.6")
allow(loader)
allow(move_once_stalled("init.scope"))
