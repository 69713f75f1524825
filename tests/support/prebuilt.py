"""Small builds for several torches, and manifests that name sources of them."""

import tomllib

from support.publishers import link, tagged
from support.wheels import CP, extension, runtime, torch

H100 = ("--gpu", "h100", "--driver", "580.65")
TORCHES = {"2.8": "cu128", "2.9": "cu128", "2.10": "cu128", "2.11": "cu130"}


def publish_torches(w):
    w.server.publish(runtime(12), runtime(13))
    w.server.publish(*(torch(f"{series}.0", variant) for series, variant in TORCHES.items()))


def build(name, series, version="1.0", made_for=None, cuda=None, **options):
    """Labelled for a series of torch. `made_for` is the one that it was really built against."""
    cuda = cuda or TORCHES.get(series, "cu130")
    return extension(
        name,
        f"{version}+{cuda}torch{series}",
        torch=f"{made_for or series}.0",
        cuda=int(cuda[2:4]),
        **options,
    )


def named(name, label, version="1.0", tag=f"{CP}-{CP}-linux_x86_64"):
    """Only a file name."""
    return f"{name.replace('-', '_')}-{version}{'+' + label if label else ''}-{tag}.whl"


def pins(w, name):
    found = tomllib.loads(w.manifest.read_text()).get("wheels", {}).get(name, [])
    return found if isinstance(found, list) else [found]


def hashes(w, *names):
    return [pin["sha256"] for name in names for pin in pins(w, name)]


class Page:
    """One page of links, as a source of the manifest."""

    def __init__(self, w, name, *wheels, hashed=True):
        self.name, self.server, self.links = name, w.another_server(), []
        self.url = f"{self.server.url}/wheels.html"
        self.table = f'\n[source.{name}]\nurl = "{self.url}"\n'
        self.server.hooks.append(self.answer)
        self.put(*wheels, hashed=hashed)

    def put(self, *wheels, hashed=True):
        for wheel in wheels:
            url = self.server.put(wheel, f"files/{len(self.links)}")
            self.links.append(link(url, wheel.sha256 if hashed else None))

    def answer(self, request):
        return request.name == "/wheels.html" and tagged(request, "<html>" + "".join(self.links))
