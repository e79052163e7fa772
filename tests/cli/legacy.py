# SPDX-License-Identifier: GPL-2.0-or-later
"""Sessions in OProfile's own format: its real ones, and a writer for what those lack."""
import os
import pathlib
import struct
import tarfile

from support import TESTS

FIXTURES = TESTS / "data/oprofile"
EVENT = "CPU_CLK_UNHALTED.100000.0"


def unpack_fixtures(root="root"):
    """Returns the directory that stands for /opt/demo."""
    for archive in FIXTURES.glob("*.tar.gz"):
        with tarfile.open(archive) as files:
            files.extractall(root)
    return pathlib.Path(root, "opt/demo").resolve()


def encode(nodes, version=0x13, cpu=69, kernel=False, mtime=0, mhz=2000.0):
    """`nodes` are pairs of a key and a count. No reader needs the hash chains."""
    header = struct.pack("<4s6I4xdQI", b"DAE\n", version, cpu, 0x76, 0, 100000, kernel, mhz, mtime,
                         0).ljust(72 if version == 0x13 else 88, b"\0")
    capacity = max(128, 1 << len(nodes).bit_length())
    table = bytes(16) + b"".join(struct.pack("<QII", key, count, 0) for key, count in nodes)
    return header + struct.pack("<II24x", capacity, len(nodes) + 1) + table.ljust(20 * capacity,
                                                                                  b"\0")


def write(image, nodes, application=None, callee=None, event=EVENT, classes="all.all.all",
          session="data/samples/current", **header):
    """An image is a file's path, or else is spelt as in the names of sample files."""
    def spelt(name):
        return str(name) if str(name).startswith("{") else f"{{root}}{name}"
    path = pathlib.Path(session, spelt(application or image), "{dep}", spelt(image),
                        *["{cg}", spelt(callee)] * bool(callee), f"{event}.{classes}")
    if os.path.exists(image):
        header.setdefault("mtime", int(os.stat(image).st_mtime))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(nodes, **header))
    return path
