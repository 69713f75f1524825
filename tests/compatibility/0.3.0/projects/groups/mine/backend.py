import os
import zipfile


def build_wheel(folder, config_settings=None, metadata_directory=None, editable=False):
    info = "mine-1.0.dist-info"
    files = {"mine.pth": os.getcwd()} if editable else {"mine.py": ""}
    files[f"{info}/METADATA"] = "Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"{folder}/mine-1.0-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return "mine-1.0-py3-none-any.whl"


def build_editable(folder, config_settings=None, metadata_directory=None):
    return build_wheel(folder, editable=True)
