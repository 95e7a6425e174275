import os

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import *


class Memprofile(AutotoolsPackage):
    """A memory profiler for MPI jobs. It works with the stock mpirun, srun or mpiexec, needs no
    recompiling, and reports PSS, so memory that ranks share counts once."""

    # The tarball has no public address, so it is taken from the current folder.
    url = f"file://{os.getcwd()}/memprofile-0.3.0.tar.gz"
    manual_download = True

    license("BSD-3-Clause")

    version("0.3.0")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("pkgconfig", type="build")

    # Only its headers are used, so one build serves every MPI.
    depends_on("pmix@4.2:")
    depends_on("elfutils@0.170:")
    depends_on("hwloc@2.1:")
    depends_on("yajl@2.1:")
    depends_on("libevent@2.1: +openssl")
    depends_on("libiberty +pic")
    depends_on("ncurses@5.9:")
    depends_on("openssl@1.1.1:")
    depends_on("util-linux@2.32:")
    depends_on("zlib-api")
