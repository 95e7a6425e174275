// As named.c, in C++.
#include <unistd.h>
#include <vector>

namespace mesh
{
template <typename T> struct Grid {
    std::vector<T> cells;

    __attribute__((noinline)) void refine(size_t count)
    {
        cells.assign(count, 1); // refine
    }
};
} // namespace mesh

int main()
{
    mesh::Grid<double> grid;

    grid.refine(1 << 20); // main
    while (access("stop", F_OK) != 0)
        usleep(20000);
}
