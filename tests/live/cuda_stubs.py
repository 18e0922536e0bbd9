"""Stands in for the NVIDIA libraries that PyPI's torch links to, so that it runs on the CPU without them.

Usage: cuda_stubs.py TORCH_LIB_FOLDER OUTPUT_FOLDER
"""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

NVIDIA = re.compile(r"lib(cu|nv|nccl)")
INSUFFICIENT_DRIVER = 35


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def imports_by_library(folder):
    """For each missing library, the symbols of each version. Those without one go into libcudart."""
    libraries = defaultdict(lambda: defaultdict(set))
    unversioned = set()
    for path in folder.glob("*.so*"):
        owners = {}
        for line in output_of("objdump", "-p", path).splitlines():
            words = line.split()
            if words[:1] == ["NEEDED"] and NVIDIA.match(words[1]):
                libraries.setdefault(words[1], defaultdict(set))
            elif words[:2] == ["required", "from"]:
                owner = words[2].rstrip(":")
            elif len(words) == 4 and words[0].startswith("0x") and words[1].startswith("0x"):
                owners[words[3]] = owner
        for line in output_of("nm", "-Du", path).splitlines():
            name, _, version = line.split()[-1].partition("@")
            if NVIDIA.match(owners.get(version, "")):
                libraries[owners[version]][version].add(name)
            elif not version and re.match(r"_*(cu[A-Z]|cuda|cub|cud|cuf|cur|cus|cup|nv|p?nccl)", name):
                unversioned.add(name)
    runtime = next(name for name in libraries if name.startswith("libcudart"))
    libraries[runtime][""] = unversioned - set().union(*libraries[runtime].values())
    return libraries


def definition(name):
    if re.search("Error(String|Name)|LastErrorLog", name):
        return f'const char* {name}() {{ return "no GPU"; }}\n'
    return f"int {name}() {{ return {0 if name.startswith('__cuda') else INSUFFICIENT_DRIVER}; }}\n"


def write_stub(path, versions):
    code = "".join(definition(name) for name in sorted(set().union(*versions.values())))
    script = path.with_suffix(".map")
    nodes = [f"{version} {{ {'; '.join(names)}; }};" for version, names in versions.items() if version]
    script.write_text("\n".join(nodes) or "{ global: *; };")
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", path, f"-Wl,--version-script={script}"]
    subprocess.run([*command, f"-Wl,-soname,{path.name}"], input=code, text=True, check=True)


if __name__ == "__main__":
    output = Path(sys.argv[2])
    output.mkdir(parents=True, exist_ok=True)
    for library, versions in imports_by_library(Path(sys.argv[1])).items():
        write_stub(output / library, versions)
