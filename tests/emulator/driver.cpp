/* Stands in for cuda/driver.cu: g++ compiles generated kernels, and dlopen loads them. */
#include "driver.cuh"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "common.cuh"

GK_EMBED(emulator_device_text, "tests/emulator/device.h");

namespace gk {
namespace {

GK_TUNABLE(emulator_has_compiler, 1)

using Entry = void(emulator::Machine *, void *);

const char *const ENTRY = R"(
emulator::Machine *emulator::machine;
template <class Argument> void call(void (*kernel)(Argument), void *argument) {
    kernel(*static_cast<Argument *>(argument));
}
extern "C" __attribute__((visibility("default"))) void entry(emulator::Machine *machine, void *argument) {
    emulator::machine = machine;
    call(generated, argument);
})";

#ifdef __SANITIZE_ADDRESS__
#define SANITIZERS " -fsanitize=address,undefined -fno-sanitize-recover=all"
#else
#define SANITIZERS ""
#endif

void write(const std::filesystem::path &path, const std::string &text) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
}

} // namespace

void *current_driver_context() { return emulator::current_gpu(); }

void restore_driver_context(void *driver_context) {
    cudaSetDevice(static_cast<emulator::Gpu *>(driver_context)->number);
}

gk_status compile(gk_context *context, const char *source, Headers headers, Program *program) {
    *program = {};
    if (!gk_tunable_get(&emulator_has_compiler))
        return GK_OK;
    std::string folder = "/tmp/gpukit-emulator-XXXXXX";
    if (!mkdtemp(folder.data()))
        return gk_fail(context, GK_BACKEND_ERROR, "the emulator cannot write to /tmp");
    for (int i = 0; i < headers.count; i++)
        write(folder + "/" + headers.names[i], headers.texts[i]);
    write(folder + "/emulator.h", emulator_device_text);
    write(folder + "/kernel.cpp", std::string(source) + ENTRY);
    std::string command = "cd " + folder +
                          " && env -u LD_PRELOAD g++ -std=c++17 -Og -shared -fPIC "
                          "-fvisibility=hidden -I. -include emulator.h kernel.cpp" SANITIZERS;
    if (system(command.c_str()) == 0)
        program->module = dlopen((folder + "/a.out").c_str(), RTLD_NOW);
    std::filesystem::remove_all(folder);
    if (!program->module)
        return gk_fail(context, GK_BACKEND_ERROR, "g++ could not compile a generated kernel");
    program->kernel = dlsym(program->module, "entry");
    return GK_OK;
}

gk_status launch_program(gk_context *context, Program program, int64_t threads, void *argument,
                         size_t argument_bytes) {
    std::vector<uint4> copied(gk_ceil_div(argument_bytes, sizeof(uint4)));
    memcpy(copied.data(), argument, argument_bytes);
    auto run = [=]() mutable {
        return emulator::run_grid(
            gk_ceil_div(threads, BLOCK_THREADS), BLOCK_THREADS, 0, false,
            [&] { reinterpret_cast<Entry *>(program.kernel)(emulator::machine, copied.data()); });
    };
    return check(context, emulator::enqueue(stream(context), run), "a kernel launch");
}

/* As cuModuleUnload does, this waits. */
void unload(Program program) {
    emulator::drain();
    dlclose(program.module);
}

} // namespace gk
