// Holds labelled views, and tells Kokkos of device memory as its CUDA back end would. With
// -DTOOL, a user's own tool. With -DSTATIC, it finds its tool as a static Kokkos 4 does.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

struct Space {
    char name[64];
};

#if defined TOOL
extern "C" void kokkosp_allocate_data(Space, const char *label, const void *, uint64_t)
{
    std::printf("own tool: %s\n", label);
}
#elif defined STATIC
#include <dlfcn.h>
#include <memprofile.h>

int main()
{
    if (std::getenv("KOKKOS_PROFILE_LIBRARY"))
        return 1;
    const char *path = std::getenv("KOKKOS_TOOLS_LIBS");
    void *tool = path ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : nullptr;
    void *data = std::memset(std::malloc(16 << 20), 1, 16 << 20);

    if (!tool)
        return 1;
    reinterpret_cast<void (*)(Space, const char *, const void *, uint64_t)>(
        dlsym(tool, "kokkosp_allocate_data"))({"Host"}, "temperature", data, 16 << 20);
    memprofile_mark("full");
    return std::system("! env | grep KOKKOS") != 0;
}
#else
#include <Kokkos_Core.hpp>
#include <memprofile.h>
#include <string>
#include <vector>

static std::vector<Kokkos::View<char *>> views;

static void hold(const std::string &label, size_t size)
{
    views.emplace_back(label, size); // hold
}

int main(int argc, char **argv)
{
    Kokkos::ScopeGuard kokkos(argc, argv);
    auto cuda = Kokkos::Profiling::make_space_handle("Cuda");
    auto device = reinterpret_cast<const char *>(uintptr_t{1} << 45);
    std::string endless;

    hold("temperature", 16 << 20);
    hold("pressure", 8 << 20);
    hold("</script><b>\033[31m;x\n", 6 << 20);
    while (endless.size() < 5000)
        endless += "é";
    hold(endless, 4 << 20);
    for (int i = 0; i < 4000; i++)
        hold("cells", 8000);
    Kokkos::Profiling::allocateData(cuda, "matrix", device, 1 << 30);
    Kokkos::Profiling::allocateData(cuda, "returned", device + (1 << 30), 1 << 29);
    Kokkos::Profiling::deallocateData(cuda, "returned", device + (1 << 30), 1 << 29);
    for (int i = 0; argc > 1 && i < 20000; i++)
        Kokkos::View<char *>(Kokkos::ViewAllocateWithoutInitializing("step " + std::to_string(i)),
                             1 << 20);
    if (argc > 1)
        hold("late", 5 << 20);
    memprofile_mark("full");
    views.clear();
}
#endif
