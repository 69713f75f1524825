"""What provision needs a Python for when it builds from source.

unpack ARCHIVE FOLDER            extract an sdist, refusing paths that leave FOLDER
hook NAME OUT BACKEND [PATH...]  call a PEP 517 hook in the current folder, writing into OUT
"""

import importlib
import json
import os
import sys
import tarfile
import zipfile


def require_inside(folder: str, path: str) -> None:
    if os.path.commonpath([folder, os.path.realpath(os.path.join(folder, path))]) != folder:
        sys.exit(f"{path} would be written outside its folder")


def unpack(archive: str, folder: str) -> None:
    folder = os.path.realpath(folder)
    if not tarfile.is_tarfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                require_inside(folder, name)
            zipped.extractall(folder)
        return
    with tarfile.open(archive) as tarred:
        for member in tarred:
            require_inside(folder, member.name)
            if member.issym():
                require_inside(folder, os.path.join(os.path.dirname(member.name), member.linkname))
            if member.islnk():
                require_inside(folder, member.linkname)
            if member.isdev():
                continue
            member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
            tarred.extract(member, folder, set_attrs=False)
            if member.isfile():
                os.chmod(os.path.join(folder, member.name), member.mode)


def hook(name: str, out: str, backend_name: str, *paths: str) -> None:
    sys.path[:0] = [os.path.abspath(path) for path in paths]
    module, _, attributes = backend_name.partition(":")
    backend: object = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    if name.startswith("get_requires"):
        requirements: object = getattr(backend, name, list)()
        with open(os.path.join(out, "requires.json"), "w", encoding="utf-8") as file:
            json.dump({"requires": requirements}, file)
    elif hasattr(backend, name) or not name.startswith("prepare_metadata"):
        getattr(backend, name)(out)


if sys.argv[1] == "unpack":
    unpack(*sys.argv[2:])
else:
    try:
        hook(*sys.argv[2:])
    except ModuleNotFoundError as error:
        with open(os.path.join(sys.prefix, "../missed-module"), "w", encoding="utf-8") as file:
            file.write(error.name or "")
        raise
