"""Plain names of GPU libraries become each row's flavour, and a row has one CUDA."""

import json
import re

import pytest

from support.gpu_libraries import A100, H100, PLATFORM, nvidia_name, onnxruntime_gpu, tensorflow
from support.stacks import NO_GPU, rows, versions
from support.wheels import PY, library, needing, runtime, sdist, torch, wheel

pytestmark = pytest.mark.usefixtures("gpu_libraries")


@pytest.fixture
def torches(w):
    w.server.publish(runtime(12), runtime(13))
    for version, variant in (("2.10.0", "cu128"), ("2.14.0", "cu130")):
        w.server.publish(torch(version, variant, requires=[f"nvidia-cudnn-{variant[:4]}"]))
    w.server.publish(torch("2.14.0", "cpu", local=True), index="whl/cpu")


def lock(w, *names, more=""):
    w.write(f"requires = {json.dumps(names)}", more)
    w.run("lock")
    return rows(w)


def held(row):
    return {package["name"]: package["version"] for package in row.get("package", [])}


def majors(row):
    return set(re.findall(r"cu(?:da)?(1\d)", " ".join([row["key"], *held(row)])))


@pytest.mark.parametrize(
    "name, flavours",
    [
        ("jax", {"": "jax[cuda13]", "cu12": "jax[cuda12]", "cpu": "jax"}),
        ("cupy", {"": "cupy-cuda13x[ctk]", "cu12": "cupy-cuda12x[ctk]", "cpu": ""}),
        ("tensorflow", {"": "tensorflow[and-cuda]", "cpu": "tensorflow"}),
        (
            "onnxruntime-gpu",
            {
                "": "onnxruntime-gpu[cuda,cudnn]",
                "cu12": "onnxruntime-gpu[cuda,cudnn]",
                "cpu": "onnxruntime",
            },
        ),
    ],
)
def test_a_plain_name_gets_a_flavour_for_each_driver_and_the_cpu(w, name, flavours):
    family = lock(w, name)
    assert {label: row["flavours"][name] for label, row in family.items()} == flavours
    assert all(len(majors(row)) == (label != "cpu") for label, row in family.items())
    before = w.lock.read_text()
    for host, label in ((A100, "/cu12" * ("cu12" in flavours)), (H100, ""), (NO_GPU, "/cpu")):
        applied = w.json("apply", *host)
        assert applied["row"] == f"py{PY}{label}"
        assert [each for each in applied["findings"] if each["severity"] != "note"] == []
        assert len(applied["imported"]) == bool(flavours[label[1:]])
    assert w.lock.read_text() == before


def test_a_gpu_that_cuda_13_has_dropped_gets_cuda_12(w):
    lock(w, "cupy")
    assert w.json("apply", "--locked", "--gpu", "v100", "--driver", "580.65")["row"].endswith(
        "/cu12"
    )
    assert [line["driver"] for line in w.json("matrix")["rows"]][:2] == ["580", "525.60.13"]


def test_versions_constraints_and_upgrades_go_by_the_written_name(w):
    assert held(lock(w, "cupy<14")["cu12"])["cupy-cuda12x"] == "13.6.0"
    assert held(lock(w, "cupy", more='constraints = ["cupy<14"]')[""])["cupy-cuda13x"] == "13.6.0"
    assert held(lock(w, "cupy")[""])["cupy-cuda13x"] == "13.6.0"
    w.run("lock", "--upgrade", "cupy")
    assert held(rows(w)["cu12"])["cupy-cuda12x"] == "14.2.0"


def test_list_and_why_show_both_names(w):
    w.run("init")
    assert "warning" not in w.run("add", "cupy")
    w.run("apply", *A100)
    assert "`cupy-cuda12x[ctk]` for `cupy`" in w.run("list")
    assert {p["name"]: p["written_as"] for p in w.json("list")["packages"]}[
        "cupy-cuda12x"
    ] == "cupy"
    for name in ("cupy", "cupy-cuda12x"):
        assert "requires `cupy`, which in this row is `cupy-cuda12x[ctk]`" in w.run("why", name)
    assert "can only use a GPU" in w.refuse(2, "why", "cupy", "--row", "cpu")
    assert "no cupy, which can only use a GPU" in w.run("apply", *NO_GPU)


def test_an_indirect_dependency_gets_no_flavour(w):
    w.server.publish(wheel("flax", requires=["jax"]))
    family = lock(w, "flax")
    assert list(family) == [""] and set(held(family[""])) == {"flax", "jax"}
    assert "jax will run on the CPU" in w.run("apply", *H100)


@pytest.mark.parametrize("names", [["jax[cpu]"], ["jax", "jax[cpu]"], ["jax==0.4.1"]])
def test_a_stated_cpu_flavour_and_a_release_from_before_the_flavours_are_kept(w, names):
    w.server.publish(wheel("jax", "0.4.1"))
    family = lock(w, *names)
    assert list(family) == [""] and list(held(family[""])) == ["jax"] and not majors(family[""])


@pytest.mark.parametrize("name", ["jax[cuda13]", "cupy-cuda13x", "nvidia-cuda-runtime"])
def test_what_is_only_for_cuda_13_is_refused_for_an_older_driver(w, name):
    assert list(lock(w, name)) == [""]
    assert "needs driver 580" in w.refuse(3, "apply", *A100)
    w.run("apply", *NO_GPU)


def test_nothing_is_said_of_a_cpu_flavour_that_was_asked_for(w):
    lock(w, "jax[cpu]")
    assert "CPU" not in w.run("apply", *H100)


def test_a_group_that_is_not_installed_asks_nothing_of_the_driver(w):
    lock(w, "jax[cpu]", more='[groups]\ngpu = ["cupy-cuda13x"]')
    w.run("apply", *A100)
    w.refuse(3, "apply", *A100, "--group", "gpu")


def test_bindings_go_back_to_the_release_for_the_drivers_cuda(w):
    w.server.publish(wheel("cuda-bindings", "12.9.4"), wheel("cuda-bindings", "13.1.0"))
    w.server.publish(wheel("app", requires=["cuda-bindings"]))
    lock(w, "app")
    w.run("apply", "--locked", *A100)
    assert versions(w, "cuda-bindings") == ["12.9.4"]


def test_a_release_from_before_a_package_needed_cuda_is_no_build_for_an_older_one(w):
    w.server.publish(wheel("app", "1.0"), wheel("app", "2.0", requires=["nvidia-cuda-runtime"]))
    assert list(lock(w, "app")) == [""]


def test_nccl_alone_sets_no_driver_floor(w):
    w.server.publish(wheel("nvidia-nccl-cu13"), wheel("xgboost", requires=["nvidia-nccl-cu13"]))
    lock(w, "xgboost")
    w.run("apply", *A100)


def test_a_placeholder_is_never_locked(w):
    w.server.publish(wheel("cudf-cu13", "0.0.0a0"), wheel("cudf-cu13", "26.10", requires=["gone"]))
    w.write('requires = ["cudf-cu13"]')
    assert "gone" in w.refuse(3, "lock")
    w.server.publish(wheel("cudf-cu12", "26.10"))
    assert held(lock(w, "cudf")[""]) == {"cudf-cu12": "26.10"}


@pytest.mark.usefixtures("torches")
class TestBesideTorch:
    @pytest.mark.parametrize("name", ["jax", "cupy", "onnxruntime-gpu"])
    def test_a_library_follows_torch_in_every_row(self, w, name):
        family = lock(w, "torch", name)
        assert {label: majors(row) for label, row in family.items()} == {
            "": {"13"},
            "cu12": {"12"},
            "cpu": set(),
        }
        assert majors(lock(w, "torch==2.10.0", name)[""]) == {"12"}

    @pytest.mark.parametrize(
        "name", ["tensorflow", "tensorflow[and-cuda]", "jax[cuda12]", "cupy-cuda12x"]
    )
    def test_torch_follows_a_library_that_has_only_one_cuda(self, w, name):
        family = lock(w, "torch", name)
        assert "is for CUDA 12, with torch 2.10.0 in the place of 2.14.0" in w.stderr
        assert held(family[""])["torch"] == "2.10.0"
        assert [majors(row) for label, row in family.items() if label != "cpu"] == [{"12"}]

    @pytest.mark.parametrize(
        "name, way", [("tensorflow", "tensorflow-cpu"), ("jax[cuda12]", "jax[cpu]")]
    )
    def test_two_packages_that_disagree_are_named(self, w, name, way):
        w.write(f'requires = ["torch==2.14.0", "{name}"]')
        error = w.refuse(3, "lock")
        assert f"torch 2.14.0 is for CUDA 13, and {name} is for CUDA 12 only" in error
        assert f"`{way}`" in error

    @pytest.mark.parametrize("name", ["cupy-cuda12x", "nvidia-cublas-cu12"])
    def test_two_majors_that_share_no_files_stay_side_by_side(self, w, name):
        assert majors(lock(w, "torch==2.14.0", name)[""]) == {"12", "13"}
        w.run("apply", *H100)

    def test_a_dependency_for_an_older_cuda_moves_nothing(self, w):
        w.server.publish(wheel("ray", requires=["cupy-cuda12x"]))
        assert held(lock(w, "torch", "ray")[""])["torch"] == "2.14.0"

    def test_an_indirect_onnxruntime_is_the_release_for_the_rows_cuda(self, w):
        w.server.publish(wheel("rembg", requires=["onnxruntime-gpu"]))
        family = lock(w, "torch", "rembg")
        assert [held(family[label])["onnxruntime-gpu"] for label in ("", "cu12")] == [
            "1.32.0",
            "1.26.0",
        ]

    def test_tensorflow_does_not_go_back_to_before_it_had_its_libraries(self, w):
        w.server.publish(wheel("tensorflow", "2.13.0"))
        w.write('requires = ["torch", "tensorflow"]\nconstraints = ["nvidia-cufft-cu12<1"]')
        assert "cufft" in w.refuse(3, "lock")


def test_a_declared_row_that_a_library_has_no_build_for_says_so(w):
    w.write('requires = ["tensorflow"]\n[[row]]\nname = "new"\nkey = "cu13"')
    assert "this row is for CUDA 13, and tensorflow is for CUDA 12 only" in w.refuse(3, "lock")


def test_a_version_for_another_cuda_than_the_rows_is_explained(w):
    w.write('requires = ["onnxruntime-gpu>=1.30"]\n[[row]]\nname = "old"\nkey = "cu12"')
    assert "is for CUDA 13, and this row is for CUDA 12" in w.refuse(3, "lock")


def test_on_a_platform_with_no_gpu_build_the_name_stays(w):
    arm = wheel("tensorflow", "2.21.0", tag="py3-none-manylinux_2_27_aarch64")
    w.server.publish(arm, tensorflow())
    assert "flavours" not in lock(w, "tensorflow", more='platforms = ["aarch64"]')[""]


@pytest.mark.parametrize("host", [A100, H100])
def test_where_metadata_shows_no_cuda_the_binary_decides_and_brings_its_libraries(w, host):
    w.server.publish(
        onnxruntime_gpu("1.19.0", 12, extras=False), onnxruntime_gpu("1.20.2", 13, extras=False)
    )
    w.write('requires = ["onnxruntime-gpu<1.21"]')
    w.run("apply", *host)
    w.run("run", "python", "-c", "import onnxruntime; onnxruntime.gpu()")
    assert versions(w, "onnxruntime-gpu") == ["1.19.0" if host == A100 else "1.20.2"]
    assert w.json("apply", "--locked", *host)["installed"] == []


class TestBuildsFromASource:
    @pytest.fixture(autouse=True)
    def source(self, w):
        del w.variables["PROVISION_NO_DEFAULT_SOURCES"]
        self.options = ["--source", f"llama-cpp-python={w.server.url}/llama/{{cuda}}/"]
        w.server.publish(wheel("llama-cpp-python", "0.3.38"))
        for variant in ("cpu", "cu124", "cu130"):
            self.publish(w, "0.3.30", variant)

    def publish(self, w, version, variant):
        files = {"llama_cpp/__init__.py": f"VARIANT = {variant!r}"}
        if variant != "cpu":
            links = (
                needing(f"libcudart.so.{variant[2:4]}"),
                needing(f"libcublas.so.{variant[2:4]}"),
            )
            files["llama_cpp/lib/libggml-cuda.so"] = library(links=links)
            files["llama_cpp/__init__.py"] += (
                "\nimport ctypes\nctypes.CDLL(__path__[0] + '/lib/libggml-cuda.so')"
            )
        w.server.publish(
            wheel("llama-cpp-python", version, files, tag=PLATFORM), index=f"llama/{variant}"
        )

    def test_each_row_takes_its_own_and_keeps_it_until_an_upgrade(self, w):
        w.run("init")
        w.run("add", "llama-cpp-python", *self.options)
        w.run("lock", *self.options)
        assert nvidia_name("cublas", 12) in held(rows(w)["cu12"])
        for host, variant in ((A100, "cu124"), (H100, "cu130"), (NO_GPU, "cpu")):
            w.run("apply", *host, *self.options)
            assert variant in w.run(
                "run", "python", "-c", "import llama_cpp; print(llama_cpp.VARIANT)"
            )

        self.publish(w, "0.3.31", "cu130")
        empty = ["--cache-dir", w.root / "empty", *self.options]
        w.run("lock", "--refresh", *empty)
        assert w.locked()["llama-cpp-python"]["version"] == "0.3.30"
        w.run("lock", "--upgrade", "llama-cpp-python", *empty)
        assert w.locked()["llama-cpp-python"]["version"] == "0.3.31"

    def test_a_version_that_it_lacks_comes_from_the_index(self, w):
        w.write('requires = ["llama-cpp-python==0.3.38"]')
        w.run("lock", *self.options)
        assert w.locked()["llama-cpp-python"]["index"] == "pypi"

    def test_an_outage_is_not_taken_for_having_no_builds(self, w):
        w.server.hooks.append(
            lambda request: request.name.startswith("/llama") and request.reply(503)
        )
        w.write('requires = ["llama-cpp-python"]')
        assert "--no-default-sources" in w.refuse(5, "lock", *self.options)


def test_a_stated_flavour_that_stands_in_the_way_is_named_as_it_was_written(w):
    w.write('requires = ["jax[cuda13]", "tensorflow"]')
    error = w.refuse(3, "lock")
    assert "jax[cuda13] is for CUDA 13, and tensorflow is for CUDA 12 only" in error
    assert "write `jax` in the place of `jax[cuda13]`" in error


@pytest.mark.parametrize("name, stated", [("jax", "jax[cuda12]"), ("cupy", "cupy-cuda12x")])
def test_a_plain_name_takes_the_flavour_that_a_group_states(w, name, stated):
    row = lock(w, name, more=f'[groups]\ngpu = ["{stated}"]')[""]
    assert majors(row) == {"12"} and row["flavours"][name].startswith(stated)


def test_an_indirect_gpu_package_gives_a_row_without_torch_its_cuda(w):
    w.server.publish(wheel("rembg", requires=["onnxruntime-gpu"]))
    assert list(lock(w, "rembg")) == ["", "cu12"]
    w.run("apply", *A100)
    assert versions(w, "onnxruntime-gpu") == ["1.26.0"]
    w.run("run", "python", "-c", "import onnxruntime; onnxruntime.gpu()")


def test_a_library_that_others_hold_before_its_flavours_stays_there(w):
    w.server.publish(wheel("keras", "2.13.1"), wheel("keras", "3.0"))
    w.server.publish(
        wheel("tensorflow", "2.13.1", requires=["keras<2.14"]), wheel("tensorflow", "2.23.0rc1")
    )
    w.server.publish(wheel("tensorflow", "2.22.0", requires=["keras>=3"]))
    family = lock(w, "tensorflow", "keras<2.14", more='constraints = ["tensorflow!=2.21.0"]')
    assert [held(row)["tensorflow"] for row in family.values()] == ["2.13.1"]


def test_tensorflow_shares_torchs_libraries_where_their_versions_differ(w):
    pins = ["nvidia-cudnn-cu12==9.0; extra == 'and-cuda'"]
    w.server.publish(wheel("tensorflow", "2.19.0", requires=pins, extras=["and-cuda"]))
    w.server.publish(wheel("nvidia-cudnn-cu12", "9.0"), wheel("nvidia-cuda-nvcc-cu12", "12.9"))
    w.server.publish(runtime(12), torch(requires=["nvidia-cudnn-cu12==9.1"]))
    row = lock(w, "torch", "tensorflow==2.19.0")[""]
    assert row["flavours"] == {"tensorflow": "tensorflow"} and "nvidia-cuda-nvcc-cu12" in held(row)
    assert lock(w, "tensorflow==2.19.0")[""]["flavours"] == {"tensorflow": "tensorflow[and-cuda]"}


def test_the_solver_does_not_go_back_to_a_stub_that_it_would_have_to_build(w):
    w.server.publish(wheel("cuml-cu13", "26.10"), wheel("cuml-cu12", "26.10", requires=["gone"]))
    w.server.publish(sdist("cuml_cu12", "24.2", {"setup.py": "raise SystemExit(1)"}))
    assert list(lock(w, "cuml")) == ["", "cpu"]
