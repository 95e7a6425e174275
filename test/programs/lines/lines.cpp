// Memory whose line hides behind a header, a long name, OpenMP and recursion. The last leaks until
// the file "stop" exists.
#include <map>
#include <matrix.hpp>
#include <string>
#include <unistd.h>
#include <vector>

using Names = std::map<std::string, std::vector<std::string>>;
void *volatile kept;

template <class Key> struct Store {
    void reserve_rows(size_t size)
    {
        kept = memset(malloc(size), 1, size); // template
    }
};

static void divide(int depth)
{
    kept = memset(malloc(120), 1, 120); // recursion
    if (depth > 0) {
        divide(depth - 1);
        divide(depth - 1);
    }
}

int main()
{
    kept = Matrix(8 << 20).cells; // header
    Store<std::map<std::string, Names>>().reserve_rows(9 << 20);
#pragma omp parallel num_threads(2)
    kept = new std::vector<char>(5 << 20, 1); // parallel
    for (int step = 0; step < 600 && access("stop", F_OK) != 0; step++) {
        divide(12);
        usleep(100000);
    }
}
