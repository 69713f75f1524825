"""Source trees and git repositories, for what is built from source."""

import subprocess


def setup_py(name, before="", arguments=""):
    return {
        "setup.py": f"{before}\nfrom setuptools import setup\nsetup(name={name!r}, version='1.0', py_modules=[{name!r}], {arguments})\n",
        f"{name}.py": "",
    }


def write_tree(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def commit(folder, files):
    write_tree(folder, files)
    subprocess.run(
        "git init -q . && git add . && git -c user.name=t -c user.email=t@t.invalid commit -qm x",
        shell=True,
        cwd=folder,
        check=True,
    )
