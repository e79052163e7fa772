# SPDX-License-Identifier: GPL-2.0-or-later
"""Building for guests, and installing the module. Nothing here loads it."""
import pytest

import kernels
import products
from support import run


def built_for(module):
    return kernels.output("modinfo", "--field=vermagic", module).decode().split()[0]


def configure(*options):
    return run(products.TOP / "configure", "--with-kernel-support", *options)


def test_the_product_builds_for_arm64_without_a_warning():
    assert b"AArch64" in kernels.output("readelf", "-h", products.cross_build() / "bin/operf")


@pytest.mark.parametrize("name", kernels.KERNELS)
def test_the_module_builds_without_a_warning_from_gcc_or_sparse(name):
    kernel = kernels.kernel(name)
    assert built_for(products.module(kernel)) == kernel.release


def test_without_headers_configure_says_so_and_the_rest_builds(work):
    done = configure(f"--with-linux={work}/none")
    assert "no kernel headers" in (done.stdout + done.stderr).lower()
    assert "oprofile.ko" not in products.make(work, "--dry-run", "install")


def test_installation_and_dkms(work):
    kernel, other = kernels.kernel("amd64-6.1"), kernels.kernel("amd64-6.12")
    configure(f"--with-linux={kernel.headers}", "CFLAGS=-O0")
    where = f"DESTDIR={work}/root", "PROGRAMS=bin/ophelp"  # one program spares most of the build
    products.make(work, "install", *where)
    installed = work / f"root/lib/modules/{kernel.release}/extra/oprofile.ko"
    assert built_for(installed) == kernel.release

    # Under a release that the host cannot have, DKMS finds no signing tool and so makes no key.
    sources, = work.glob("root/usr/src/oprofile-*")
    (work / "dkms").mkdir()
    run(kernels.dkms(), "build", sources.name.replace("-", "/", 1), "-k", "oprism-test",
        "--kernelsourcedir", other.headers, "--dkmstree", work / "dkms",
        "--sourcetree", sources.parent, "--installtree", work / "root/lib/modules")
    module, = work.glob("dkms/oprofile/*/oprism-test/*/module/oprofile.ko*")
    assert built_for(module) == other.release

    products.make(work, "uninstall", *where)
    assert not [path for path in (work / "root").rglob("*") if not path.is_dir()]
