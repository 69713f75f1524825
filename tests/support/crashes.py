"""What a crash and a restart leave, made by hand."""

import os


def marks(w):
    return [*w.env.glob(".provision/unflushed"), *w.cache.glob("v1/unflushed/*")]


def restart(w):
    for mark in marks(w):
        with mark.open("r+b") as file:
            before = mark.stat()
            file.write(b"00000000-0000")
        os.utime(mark, ns=(before.st_atime_ns, before.st_mtime_ns))


def lose(path):
    """Its size and time have reached the disk, and its bytes have not."""
    before = path.stat()
    path.write_bytes(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
