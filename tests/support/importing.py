"""Packages whose Python code works only beside some versions of each other."""

import tomllib

from support.wheels import wheel

# Six majors of five minors each. `Mixed` came with 2.1, and went with 4.3.
ZOO_VERSIONS = [f"{major}.{minor}" for major in range(1, 7) for minor in range(5)]


def code(name, version, text="", requires=(), **parts):
    """A package whose top level is `text`. Each of `parts` is a submodule."""
    module = name.replace("-", "_")
    files = {f"{module}/{part}.py": source for part, source in parts.items()}
    files[f"{module}/__init__.py"] = f"__version__ = {version!r}\n{text}\n"
    return wheel(name, version, files, requires)


def zoo(version):
    return code("zoo", version, "class Mixed: pass" if "2.1" <= version < "4.3" else "")


def tuner(version="1.0", text="from zoo import Mixed", **parts):
    return code("tuner", version, text, ["zoo"], **parts)


def uploaded(month):
    return {"upload-time": f"{2020 + month // 12}-{month % 12 + 1:02}-01T00:00:00Z"}


def publish_zoo(w, *others, timed=False):
    """The others are from the days of zoo 3.0."""
    for month, version in enumerate(ZOO_VERSIONS):
        w.server.publish(zoo(version), **(uploaded(month) if timed else {}))
    w.server.publish(*others, **(uploaded(ZOO_VERSIONS.index("3.0")) if timed else {}))


def limits(w, row=0):
    found = tomllib.loads(w.lock.read_text())["row"][row].get("limit", [])
    return [(limit["name"], limit["requires"]) for limit in found]


def locked_versions(w, row=0):
    return {name: package["version"] for name, package in w.locked(row).items()}
