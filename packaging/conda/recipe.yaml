# For rattler-build, in the unpacked tarball, with the tarball still beside it.
context:
  version: "0.3.0"

package:
  name: memprofile
  version: ${{ version }}

source:
  path: ../../../memprofile-${{ version }}.tar.gz

build:
  number: 0
  skip: not linux

requirements:
  build:
    - ${{ compiler('c') }} # it also has libiberty
    - ${{ stdlib('c') }}
    - make
    - pkg-config
    # For PMIx's headers, which this release bundles and libpmix lacks. Nothing links to it.
    - openmpi 5.0.3.*
  host:
    - elfutils
    - yajl
    - libevent
    - libhwloc
    - ncurses
    - openssl
    - util-linux # libsmartcols
    - zlib
    # The pkg-config files of hwloc and libdw name these.
    - liblzma-devel
    - libxml2-devel
    - zstd
    # It holds hwloc and libevent to the releases that can be installed beside conda's Open MPI.
    - libpmix
  ignore_run_exports:
    from_package: [openmpi, libpmix, liblzma-devel, libxml2-devel, zstd]

tests:
  - script: memprofile --version

about:
  summary: Memory profiler for MPI jobs
  license: BSD-3-Clause
  license_file: LICENSE
