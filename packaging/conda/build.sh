#!/bin/bash
set -eu

# PMIx's headers alone: those beside them are of other releases than the ones that we link to.
mkdir pmix-headers
ln -s "$BUILD_PREFIX"/include/pmix*.h pmix-headers

./configure --prefix="$PREFIX" --disable-dependency-tracking \
    PMIX_CFLAGS="-I$PWD/pmix-headers" PMIX_LIBS=-lpmix
make -j"$CPU_COUNT"
make install
