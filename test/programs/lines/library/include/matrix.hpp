// A library that is all in its header, installed outside /usr/include.
#include <cstdlib>
#include <cstring>

struct Matrix {
    void *cells;
    explicit Matrix(size_t size) : cells(memset(malloc(size), 1, size)) {}
};
