# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds what guests run: the product, its module, and the tests' own programs and modules."""
import atexit
import functools
import os
import shutil
import tempfile
import zlib
from pathlib import Path

from kernels import Kernel, arm64_root, locked, output, require
from support import BUILD, TESTS, WORKLOADS

TOP = TESTS.parent
# What is built here lasts, so that runs of the tests can share it, even at the same time.
SHARED = BUILD.resolve() / "obj/guest"
CROSS = "aarch64-linux-gnu-"
JOBS = f"-j{os.cpu_count()}"


@functools.cache
def scratch() -> Path:
    """The folder of all that this run makes. OPRISM_GUEST_KEEP=1 leaves it behind."""
    folder = Path(tempfile.mkdtemp(prefix="oprism-guest-")).resolve()
    if not os.environ.get("OPRISM_GUEST_KEEP"):
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def make(folder: Path, *words: object) -> str:
    """Runs make apart from the one that may have started the tests."""
    return output("env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "make", "-s", JOBS, "-C", folder,
                  *words).decode()


def kbuild_flags(kernel: Kernel) -> list[str]:
    if kernel.arch == "amd64":
        return []
    require(f"{CROSS}gcc")
    return ["ARCH=arm64", f"CROSS_COMPILE={CROSS}"]


def compiler(arch: str) -> list[str]:
    if arch == "amd64":
        return ["gcc"]
    require(f"{CROSS}gcc")
    return [f"{CROSS}gcc", f"--sysroot={arm64_root()}"]


@functools.cache
def module(kernel: Kernel) -> Path:
    """oprofile.ko, built where no program on the host looks for it. Any warning is an error."""
    require("sparse")
    folder = SHARED / f"module-{kernel.release}"
    with locked(folder):
        make(BUILD, "module", f"KDIR={kernel.headers}", f"MODULE_DIR={folder}",
             *kbuild_flags(kernel), "MODULE_FLAGS=C=1 CF=-Wsparse-error W=1 KCFLAGS=-Werror")
    return folder / "oprofile.ko"


def cross_build() -> Path:
    """The product's build folder for arm64, brought up to date."""
    cc = " ".join(compiler("arm64"))
    build = SHARED / f"build-{zlib.crc32(cc.encode() + (TOP / 'configure').read_bytes()):08x}"
    with locked(build):
        if not (build / "Makefile").exists():
            build.mkdir(exist_ok=True)
            output(TOP / "configure", "--host=aarch64-linux-gnu", "--enable-werror", "CFLAGS=-O1",
                   f"CC={cc}", f"AR={CROSS}ar", cwd=build)
        make(build)
    return build


@functools.cache
def installation(arch: str) -> Path:
    """The prefix of an installed product: the build under test, or one cross-built for arm64."""
    prefix = scratch() / f"prefix-{arch}"
    make(cross_build() if arch == "arm64" else BUILD, "install", f"prefix={prefix}")
    return prefix


def build_program(kernel: Kernel, recipe: str, folder: Path) -> None:
    """A recipe is a source of tests/guest or tests/workloads, and then the compiler's flags.

    The program has the name of its source, unless -o gives another.
    """
    name, *flags = recipe.split()
    own = TESTS / "guest" / name
    source = Path(shutil.copy(own if own.exists() else WORKLOADS / name, folder))
    output(*compiler(kernel.arch), "-O2", "-g", "-D_GNU_SOURCE", f"-I{TOP}", f"-I{WORKLOADS}",
           "-o", source.with_suffix(""), source, *flags, cwd=folder)


def build_test_modules(kernel: Kernel, recipes: list[str], folder: Path) -> None:
    """A recipe is "SOURCE.ko [NAME]", for modules/SOURCE.c, which sees the macro NAME."""
    with tempfile.TemporaryDirectory() as temporary:
        build, rules = Path(temporary), ""
        for recipe in recipes:
            source, name = (word.removesuffix(".ko") for word in (recipe.split() * 2)[:2])
            (build / f"{name}.c").write_text(
                f'#define NAME {name}\n#include "{TESTS}/guest/modules/{source}.c"\n')
            rules += f"obj-m += {name}.o\n"
        (build / "Kbuild").write_text(rules)
        make(kernel.headers, f"M={build}", "CONFIG_DEBUG_INFO_BTF_MODULES=", "KCFLAGS=-Werror",
             *kbuild_flags(kernel), "modules")
        for built in build.glob("*.ko"):
            shutil.copy(built, folder)
