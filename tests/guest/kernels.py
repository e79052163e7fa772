# SPDX-License-Identifier: GPL-2.0-or-later
"""Fetches Debian's kernels and arm64 libraries into a cache. Nothing is installed.

Run as a program with the name of a kernel, it prints the folder of that kernel's headers.
Without a name it fills the cache, for which it needs only apt and dpkg.
"""
import contextlib
import dataclasses
import fcntl
import functools
import graphlib
import lzma
import os
import platform
import re
import shutil
import struct
import subprocess
import sys
import tarfile
import threading
import unittest
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Read on import, before any test changes the home directory.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "oprism/guest"
# Each name's metapackage, which depends on the newest kernel of that series.
KERNELS = {
    "amd64-6.1": "linux-image-amd64",
    "amd64-6.12": "linux-image-6.12-amd64",
    "arm64-6.1": "linux-image-arm64",
    "arm64-6.12": "linux-image-6.12-arm64",
}
THOROUGH = bool(os.environ.get("OPRISM_GUEST_ALL"))
BOOTED = [name for name in KERNELS if THOROUGH or name != "arm64-6.1"]
ARM64_PACKAGES = """busybox-static libc6 libc6-dev linux-libc-dev libgcc-s1 libstdc++6 libpopt0
    libpopt-dev libzstd1 libzstd-dev zlib1g zlib1g-dev libelf1 libelf-dev libdw1 libdw-dev liblzma5
    liblzma-dev libbz2-1.0 libiberty-dev libpfm4 libpfm4-dev""".split()
# What a guest needs to mount the host's folders, unless the kernel has it built in.
SHARING_MODULES = ["virtio_pci", "9pnet_virtio", "9p"]
IMAGE_FILES = re.compile(r"/vmlinuz-|/(9p|netfs|fscache|virtio)/[^/]+\.ko")
SYSTEM_PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"


class Unavailable(unittest.SkipTest):
    """This machine cannot run guests, through no fault of the product. The test is skipped."""


def output(*command: object, cwd: Path | None = None, stdin: bytes = b"") -> bytes:
    done = subprocess.run([str(word) for word in command], cwd=cwd, input=stdin,
                          capture_output=True, env=dict(os.environ, PATH=SYSTEM_PATH, LC_ALL="C"))
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)} ended with {done.returncode}\n"
                           + (done.stdout + done.stderr).decode(errors="replace"))
    return done.stdout


def require(*tools: str) -> None:
    if platform.machine() != "x86_64":
        raise Unavailable("guests need an x86-64 host")
    for tool in tools:
        if not shutil.which(tool, path=SYSTEM_PATH):
            raise Unavailable(f"{tool} is not installed; see utils/install-packages guest")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other threads and processes from working on the folder."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder of the cache, which `fill` makes once. An interrupted attempt is thrown away."""
    folder = CACHE / name
    with locked(folder):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / "complete").touch()
    return folder


class Archive:
    """The machine's package sources, for one architecture and with package lists of its own."""

    def __init__(self, arch: str) -> None:
        require("apt-get", "dpkg-deb")
        state = CACHE / f"apt-{arch}"
        for part in "lists/partial", "cache/archives/partial":
            (state / part).mkdir(parents=True, exist_ok=True)
        # Containers turn apt's binary cache off, and each command then parses all the lists.
        self.options = [f"-oAPT::Architecture={arch}", f"-oAPT::Architectures={arch}",
                        f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}/cache",
                        "-oDir::Cache::pkgcache=pkgcache.bin",
                        "-oDir::State::status=/dev/null", "-oAcquire::Languages=none",
                        "-oAcquire::Retries=2", "-oDebug::NoLocking=1"]
        with locked(state):
            self.apt("apt-get", "update")

    def apt(self, tool: str, *words: str, cwd: Path | None = None) -> str:
        try:
            return output(tool, *self.options, *words, cwd=cwd).decode()
        except RuntimeError as error:
            last_line = str(error).strip().splitlines()[-1]
            raise Unavailable(f"{tool} {' '.join(words)} failed: {last_line}") from error

    def dependency(self, package: str, pattern: str) -> str:
        found = re.search(f"Depends: ({pattern})$", self.apt("apt-cache", "depends", package), re.M)
        if not found:
            raise Unavailable(f"the package sources lack {package}")
        return found[1]

    def download(self, folder: Path, *packages: str) -> list[Path]:
        self.apt("apt-get", "download", *packages, cwd=folder)
        return list(folder.glob("*.deb"))

    def unpack(self, root: Path, *packages: str) -> None:
        for package in self.download(root, *packages):
            output("dpkg-deb", "-x", package, root)
            package.unlink()


ARCHIVES: dict[str, Archive] = {}
OPENING = {"amd64": threading.Lock(), "arm64": threading.Lock()}


def archive(arch: str) -> Archive:
    with OPENING[arch]:
        if arch not in ARCHIVES:
            ARCHIVES[arch] = Archive(arch)
    return ARCHIVES[arch]


@dataclasses.dataclass(frozen=True)
class Kernel:
    name: str
    root: Path

    @property
    def arch(self) -> str:
        return self.name.split("-")[0]

    @property
    def release(self) -> str:
        return self.headers.name.removeprefix("linux-headers-")

    @property
    def vmlinuz(self) -> Path:
        return self.root / f"boot/vmlinuz-{self.release}"

    @property
    def vmlinux(self) -> Path:
        """On x86-64 only. It boots faster than vmlinuz, but always at the same address."""
        path = self.root / "vmlinux"
        with locked(self.root):
            if not path.exists():
                path.with_suffix(".new").write_bytes(unpack_vmlinux(self.vmlinuz.read_bytes()))
                path.with_suffix(".new").rename(path)
        return path

    @property
    def headers(self) -> Path:
        return next(self.root.glob(f"usr/src/linux-headers-*-{self.arch}"))

    @property
    def sharing_modules(self) -> list[Path]:
        """In the order of loading."""
        return sorted(self.root.glob("sharing/*.ko"))


def unpack_vmlinux(image: bytes) -> bytes:
    """Follows the x86 boot protocol's header to the compressed ELF file."""
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (image[0x1f1] + 1) * 512 + offset
    payload = image[start:start + length - 4]
    if payload.startswith(b"\xfd7zXZ"):
        return lzma.decompress(payload)
    require("zstd")
    return output("zstd", "-dc", stdin=payload)


def read_image(package: Path) -> dict[str, bytes]:
    """The few files that guests need, by name. The rest would fill hundreds of megabytes."""
    files = {}
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as dpkg:
        with tarfile.open(fileobj=dpkg.stdout, mode="r|") as members:
            for member in members:
                file = members.extractfile(member) if IMAGE_FILES.search(member.name) else None
                if file:
                    files[Path(member.name).name] = file.read()
        dpkg.communicate()
    if dpkg.returncode:
        raise RuntimeError(f"{package} cannot be unpacked")
    return files


def keep_sharing_modules(kernel: Kernel, files: dict[str, bytes]) -> None:
    """A module without a file is built in."""
    modules = {name.split(".")[0]: lzma.decompress(data) if name.endswith(".xz") else data
               for name, data in files.items() if ".ko" in name}
    needs: dict[str, list[str]] = {}
    wanted = [name for name in SHARING_MODULES if name in modules]
    for name in wanted:
        listed = re.findall(rb"\0depends=([^\0]*)", modules[name])[0].decode()
        needs[name] = re.findall(r"[^,]+", listed)
        wanted += [other for other in needs[name] if other not in wanted]
    (kernel.root / "sharing").mkdir()
    for number, name in enumerate(graphlib.TopologicalSorter(needs).static_order()):
        (kernel.root / f"sharing/{number:02}-{name}.ko").write_bytes(modules[name])


def fetch_kernel(kernel: Kernel) -> None:
    source = archive(kernel.arch)
    image = source.dependency(KERNELS[kernel.name], r"linux-image-\d\S+")
    headers = image.replace("-image-", "-headers-")
    source.unpack(kernel.root, headers, source.dependency(headers, r"linux-headers-\S+-common"))
    # The build tools run on this machine, whatever they build for.
    archive("amd64").unpack(kernel.root, source.dependency(headers, r"linux-kbuild-\S+"))

    makefile = kernel.headers / "Makefile"
    makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {kernel.root}/usr/src/"))
    if kernel.name not in BOOTED:
        return
    package, = source.download(kernel.root, image)
    files = read_image(package)
    package.unlink()
    kernel.vmlinuz.parent.mkdir()
    kernel.vmlinuz.write_bytes(files[kernel.vmlinuz.name])
    keep_sharing_modules(kernel, files)


def kernel(name: str) -> Kernel:
    """One of KERNELS, with only its headers unless it is among the BOOTED.

    The cache keeps it until its folder is deleted.
    """
    folder = name if name in BOOTED else f"{name}-headers"
    return Kernel(name, cached(folder, lambda root: fetch_kernel(Kernel(name, root))))


def arm64_root() -> Path:
    """A root folder with busybox, and all that the product needs to be built and run."""
    def fill(root: Path) -> None:
        (root / "usr/lib").mkdir(parents=True)
        (root / "usr/bin").mkdir()
        archive("arm64").unpack(root, *ARM64_PACKAGES)
        for folder in "bin", "lib":
            if (root / folder).exists():
                output("cp", "-a", root / folder, root / "usr")
                shutil.rmtree(root / folder)
            (root / folder).symlink_to(f"usr/{folder}")
        for link in root.glob("usr/lib/**/*.so*"):
            if link.is_symlink() and link.readlink().is_absolute():
                target = (root / link.readlink().relative_to("/")).parent.resolve()
                relative = os.path.relpath(target / link.readlink().name, link.parent.resolve())
                link.unlink()
                link.symlink_to(relative)

    return cached(f"arm64-root-{zlib.crc32(repr(ARM64_PACKAGES).encode()):08x}", fill)


def dkms() -> Path:
    """The program, unpacked: installing it would hook it into the host's kernel upgrades."""
    return cached("dkms", lambda root: archive("amd64").unpack(root, "dkms")) / "usr/sbin/dkms"


@functools.cache
def prefetch() -> None:
    """Fills the cache in parallel. Whatever fails here fails again for the test that needs it."""
    with ThreadPoolExecutor() as pool:
        pool.map(kernel, KERNELS)
        pool.submit(arm64_root)
        pool.submit(dkms)


if __name__ == "__main__":
    try:
        if sys.argv[1:]:
            print(kernel(sys.argv[1]).headers)
        else:
            prefetch()
    except Unavailable as reason:
        sys.exit(str(reason))
