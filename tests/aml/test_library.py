"""AML as a C library: its own tests, and the ways to build against it."""

import os
import re
import runpy
import shlex
import subprocess
import sys

import pytest

from perfcast_agent import aml_binding, aml_cffi
from support import need


def output(*command, **keywords):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **keywords).stdout


@pytest.fixture(scope="module")
def prefix(aml_builds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("aml") / "my prefix"
    aml_builds.make("cc", "install", f"PREFIX={folder}")
    return folder


@pytest.fixture
def build(prefix, tmp_path):
    """Compiles against the installed library. Returns a function that runs the program."""
    need("pkg-config")
    env = {
        **os.environ,
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
        "LD_LIBRARY_PATH": f"{prefix}/lib",
    }
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "aml", env=env))

    def build(*command):
        need(command[0])
        output(*command, "-Wall", "-Wextra", "-Werror", *flags, "-o", tmp_path / "program")
        return lambda *words: output(
            tmp_path / "program", *words, env=env, stderr=subprocess.STDOUT
        )

    return build


def test_the_c_tests_pass_under_the_sanitizers(aml_builds):
    aml_builds.make("cc", "check")


@pytest.mark.parametrize(
    "compiler", ["cc -pedantic", "cc -static", "c++ -x c++ -std=c++11 -pedantic"]
)
def test_the_handle_from_c_and_cxx(aml_builds, build, compiler, software_events):
    run = build(*compiler.split(), aml_builds.programs / "handle.c")
    user_reads, faults, clock = map(int, run("page-faults,task-clock", "4", "0", "1000").split())
    assert not user_reads and 1000 <= faults < 1010 and clock > 0


def test_listing_1_compiles_as_printed(data, build, tmp_path):
    paper = data.parent / "papers/saeed-runtime-prediction.txt"
    if not paper.exists():
        pytest.skip(f"needs {paper}")
    listing = paper.read_text().split("Listing 1:")[1].split("```")[1]
    (tmp_path / "listing.c").write_text(listing.replace("<your code>", ""))
    said = build("cc", "-include", "aml.h", tmp_path / "listing.c")()
    assert re.fullmatch(r"aml: nothing is counted: .+\n|(aml: 0x0[843] .+\n){3}", said)


def test_regions_under_the_sanitizers(aml_builds, tmp_path):
    sources = [aml_builds.programs / "regions.c", *aml_builds.sources.glob("src/*.c")]
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-pthread"]
    output("cc", *flags, f"-I{aml_builds.sources}/include", *sources, "-o", tmp_path / "program")
    words = [f"{sign}{n}" for n in range(300) for sign in "+-"] + [f"+{n}" for n in range(40)]
    events = ",".join(["faults"] * 64)
    output(
        aml_builds.library() / "aml-run", "-e", events, tmp_path / "program", "t", *words, "-", "+"
    )


def test_the_library_exports_its_header_and_no_more(aml_builds):
    need("nm")
    header = (aml_builds.sources / "include/aml.h").read_text()
    declared = set(re.findall(r"^\w.*?(\w+)\(.*\);$", header, re.MULTILINE))
    listed = output("nm", "-D", "--defined-only", aml_builds.library() / "libaml.so")
    assert {name for name in listed.split()[2::3] if not name.startswith("_")} == declared
    assert set(aml_binding.FUNCTIONS) < declared


def test_uninstall_leaves_no_file(aml_builds, tmp_path):
    aml_builds.make("cc", "install", f"DESTDIR={tmp_path}")
    assert output(tmp_path / "usr/local/bin/aml-run", "--version").startswith("aml-run ")
    aml_builds.make("cc", "uninstall", f"DESTDIR={tmp_path}")
    assert all(path.is_dir() for path in tmp_path.rglob("*"))


def test_the_cffi_declarations_are_current(aml_builds, tmp_path):
    output(sys.executable, aml_builds.sources / "generate_cffi.py", tmp_path / "fresh.py")
    declared = []
    for ffi in (aml_cffi.ffi, runpy.run_path(tmp_path / "fresh.py")["ffi"]):
        library = ffi.dlopen(str(aml_builds.library() / "libaml.so"))
        declared.append({name: ffi.typeof(getattr(library, name)) for name in dir(library)})
    assert declared[0] == declared[1]


def test_ctypes_takes_over_without_cffi(aml_builds, monkeypatch):
    monkeypatch.setitem(sys.modules, "_cffi_backend", None)
    monkeypatch.delitem(sys.modules, "perfcast_agent.aml_cffi")
    binding = aml_binding.bind(str(aml_builds.library() / "libaml.so"))
    assert binding.name == "ctypes" and b"no PMU" in binding.bytes_of(
        binding.library.aml_explain(-2)
    )
