/* What needs the driver's own library or NVRTC. Both load on first use, so that gpukit imports
 * without them. The emulator has a stand-in for each of these functions. */
#pragma once

#include "backend.h"

namespace gk {

/* Other libraries take the thread's current context for their current device. */
void *current_driver_context();
void restore_driver_context(void *driver_context);

/* The files that generated source may include. */
struct Headers {
    int count;
    const char *const *names, *const *texts;
};

/* A kernel compiled at run time, for one GPU. */
struct Program {
    void *module, *kernel;
};

/* `source` defines `extern "C" __global__ void generated(Argument)`. The program stays empty if
 * NVRTC is not installed, or does not know this GPU. */
gk_status compile(gk_context *context, const char *source, Headers headers, Program *program);
gk_status launch_program(gk_context *context, Program program, int64_t threads, void *argument,
                         size_t argument_bytes);
void unload(Program program);

} // namespace gk

/* Defines `name` as the text of a file, by its path from the repository's root. */
#define GK_EMBED(name, path)                                                                       \
    extern "C" __attribute__((visibility("hidden"))) const char name[];                            \
    asm(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection")
