"""Releases that are one to three years old, each installed by name with uv and with provision.

The judge is a real import of the package, in a process with no network.
"""

import json
import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import history, real_tools

RELEASES = """
    accelerate==0.28.0 albumentations==1.4.0 arviz==0.17.1 dask==2024.2.0 datasets==2.18.0
    diffusers==0.27.2 evaluate==0.4.2 flax==0.8.2 gensim==4.3.3 gradio==4.44.1
    imbalanced-learn==0.12.0 kornia==0.7.2 langchain==0.1.12 librosa==0.10.2 lightgbm==4.3.0
    mlflow==2.11.0 monai==1.3.1 numpyro==0.15.0 onnx==1.16.0 openai==1.14.0 optax==0.2.2
    optimum==1.23.3 optuna==3.6.0 pandas==2.2.0 peft==0.15.2 pytorch-lightning==2.2.1
    scanpy==1.10.1 sentence-transformers==3.4.1 shap==0.45.0 spacy==3.7.4 speechbrain==1.0.2
    statsmodels==0.14.4 streamlit==1.32.2 tensorboard==2.16.2 timm==1.0.15 torchmetrics==1.3.2
    transformers==4.38.2 trl==0.19.1 wandb==0.16.4 xarray==2024.1.0
""".split()
MODULES = {"imbalanced-learn": "imblearn"}


def name_of(release):
    return release.partition("==")[0]


@dataclass
class Outcome:
    release: str
    with_uv: bool
    is_green: bool
    imports: bool
    can_work: bool
    limits: list[str]
    has_torch: bool
    seconds: float

    def row(self):
        verdict = "imports" if self.imports else "green, and fails" if self.is_green else "refused"
        cells = [self.release, "imports" if self.with_uv else "fails", verdict]
        return "| " + " | ".join([*cells, ", ".join(f"`{limit}`" for limit in self.limits)]) + " |"


class Bench:
    def __init__(self, root, index):
        self.root, self.index = root, index

    def imports(self, env, release):
        module = MODULES.get(name_of(release), name_of(release).replace("-", "_"))
        command = ["unshare", "-rn", env / "bin/python", "-I", "-B", "-c", f"import {module}"]
        return real_tools.run(*command, env={"HOME": str(env)}, codes=()).returncode == 0

    def provision(self, folder, *arguments):
        # Each worker has its own, since a search drops nothing from a cache that is in use.
        cache = self.root / f"cache-{threading.current_thread().name}"
        places = ["--cache-dir", cache, "--index-url", self.index.url]
        result = real_tools.run(
            *[real_tools.BINARY, *arguments, "--json", *places],
            cwd=folder,
            env={"PROVISION_INDEX_PYTORCH_URL": f"{self.index.base}/whl"},
            codes=(0, 3),
        )
        print(result.stderr)
        return json.loads(result.stdout)

    def imports_with_uv(self, folder, release, *options):
        uv, env = [real_tools.uv(), "-q", "--cache-dir", self.root / "uv"], folder / "uv"
        real_tools.run(*uv, "venv", "--clear", "-p", real_tools.python(), env)
        install = [*uv, "pip", "install", "--index-url", self.index.url, "--python", env]
        installed = real_tools.run(*install, release, *options, codes=()).returncode == 0
        return installed and self.imports(env, release)

    def make_room(self):
        """Each torch takes 6 GB."""
        if shutil.disk_usage(self.root).free < 25e9:
            self.provision(self.root, "cache", "clean")

    def try_release(self, release):
        self.make_room()
        with tempfile.TemporaryDirectory(dir=self.root) as scratch:
            folder = Path(scratch)
            with_uv = self.imports_with_uv(folder, release)
            (folder / "wheels.toml").write_text(f'requires = ["{release}"]')
            start = time.monotonic()
            applied = self.provision(folder, "apply", "--python", real_tools.python())
            seconds, is_green = time.monotonic() - start, "error" not in applied
            imports = is_green and self.imports(folder / ".venv", release)
            as_it_was = ["setuptools", "--exclude-newer", str(history.release_day(release))]
            can_work = imports or with_uv or self.imports_with_uv(folder, release, *as_it_was)
            limits = real_tools.locked_limits(folder) if is_green else []
            has_torch = (real_tools.site_packages(folder / "uv") / "torch").exists()
        outcome = Outcome(release, with_uv, is_green, imports, can_work, limits, has_torch, seconds)
        print(f"{outcome.row()} {seconds:.0f} s", flush=True)
        return outcome

    def is_mended_after_pip(self, release):
        """Nothing if what pip installs imports as it is."""
        self.make_room()
        with tempfile.TemporaryDirectory(dir=self.root) as scratch:
            env = Path(scratch) / "env"
            real_tools.run(real_tools.python(), "-m", "venv", "--without-pip", env)
            install = ["install", "--no-compile", "--index-url", self.index.url, release]
            real_tools.run(*real_tools.pip(env), *install)
            if self.imports(env, release):
                return None
            fixed = self.provision(scratch, "doctor", "--env", env, "--fix", "--yes")
            print(release, fixed.get("fix"), flush=True)
            return fixed["ok"] and self.imports(env, release)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    root = tmp_path_factory.mktemp("old")
    with ThreadPoolExecutor(4) as pool:
        files = [file for own in pool.map(history.files_since_release, RELEASES) for file in own]
    with history.History(files) as index:
        yield Bench(root, index)
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def outcomes(bench):
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(bench.try_release, RELEASES))
    for cache in bench.root.glob("cache-*"):
        shutil.rmtree(cache)
    return found


def test_old_releases_import_after_apply_and_none_is_green_and_broken(outcomes):
    print("\n".join(outcome.row() for outcome in outcomes))
    assert [each.release for each in outcomes if each.is_green and not each.imports] == []
    assert [each.release for each in outcomes if each.with_uv and not each.imports] == []
    possible = [each for each in outcomes if each.can_work]
    assert sum(each.imports for each in possible) >= 0.95 * len(possible)


def test_ten_that_pip_has_installed_are_mended_by_doctor(bench, outcomes):
    failing = [each for each in outcomes if each.can_work and not each.with_uv]
    # pip takes minutes over torch.
    failing.sort(key=lambda each: each.has_torch)
    mended = {}
    for each in failing:
        if len(mended) < 10 and (result := bench.is_mended_after_pip(each.release)) is not None:
            mended[each.release] = result
    assert list(mended.values()) == [True] * 10, mended
