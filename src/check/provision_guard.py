"""Keeps the code of a trial from writing outside its scratch folder, and from the network.

This is against accidents, not attacks: it sees only what goes through Python.
"""

import errno
import os
import site
import sys
from typing import Any, Tuple

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# For each audit event that changes files, which of its arguments are their paths.
CHANGED_PATHS = {
    "os.chmod": (0,),
    "os.chown": (0,),
    "os.link": (1,),
    "os.mkdir": (0,),
    "os.remove": (0,),
    "os.rename": (0, 1),
    "os.rmdir": (0,),
    "os.symlink": (1,),
    "os.truncate": (0,),
    "shutil.rmtree": (0,),
    "sqlite3.connect": (0,),
}
LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname")
CONNECTIONS = ("socket.connect", "socket.sendto")
WATCHED = frozenset(["open", *CHANGED_PATHS, *LOOKUPS, *CONNECTIONS])


class WriteRefused(PermissionError):
    pass


class Guard:
    def __init__(self) -> None:
        self.writable = (os.path.realpath(os.getcwd()) + "/", "/dev/", "/proc/")
        self.local_hosts = ("", "localhost", "::", "::1", "0.0.0.0", os.uname().nodename)
        self.has_refused_network = False

    def start(self) -> None:
        """Python was started with -S, so that the packages' .pth files are guarded too."""

        # Python calls this for nearly everything, so it must return at once.
        def hook(event: str, arguments: Tuple[Any, ...]) -> None:
            if event in WATCHED:
                self.judge(event, arguments)

        sys.addaudithook(hook)
        # This script's folder is no part of the user's process.
        sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
        sys.argv = [""]
        site.main()

    def judge(self, event: str, arguments: Tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & WRITING:
            self.require_writable(arguments[0])
        elif event == "os.mkdir" and os.path.isdir(arguments[0]):
            return
        elif event in LOOKUPS:
            self.require_local(arguments[0])
        elif event in CONNECTIONS and isinstance(arguments[1], tuple):
            self.require_local(arguments[1][0])
        for position in CHANGED_PATHS.get(event, ()):
            self.require_writable(arguments[position])

    def require_writable(self, path: Any) -> None:
        if isinstance(path, int):
            return
        name = os.fsdecode(path)
        if not name.startswith("/dev/") and not (os.path.realpath(name) + "/").startswith(
            self.writable
        ):
            raise WriteRefused(errno.EACCES, "provision's trial writes nothing here", name)

    def require_local(self, host: Any) -> None:
        name = os.fsdecode(host) if isinstance(host, (str, bytes)) else ""
        if name not in self.local_hosts and not name.startswith("127."):
            self.has_refused_network = True
            raise OSError(errno.ENETUNREACH, "provision's trial has no network")
