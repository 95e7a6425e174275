// Holds 24 MiB in a vector, and 30 MB in the nodes of a list.
#include <array>
#include <list>
#include <vector>

#include <memprofile.h>

namespace solver
{
struct Mesh {
    std::vector<double> cells;
    std::list<std::array<char, 984>> edges; // 1,000 bytes with its links

    void refine() { cells.assign(3 << 20, 1.0); }
    void connect() { edges.resize(30000); }
};
} // namespace solver

int main()
{
    solver::Mesh mesh;

    mesh.refine();
    mesh.connect();
    memprofile_mark("full");
}
