/* The majority rule's kernel for one set of weights, which NVRTC compiles at run time: the adder
 * circuit, printed as straight-line code, two instructions a gate. The source holds only slot
 * numbers and truth tables. */
#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <iterator>
#include <new>

#include "ising/majority/majority.cuh"

GK_EMBED(gk_majority_inline_text, "csrc/core/inline.h");
GK_EMBED(gk_majority_packed_rows_text, "csrc/core/ising/packed_rows.h");
GK_EMBED(gk_majority_step_text, "csrc/core/ising/majority/step.h");
GK_EMBED(gk_majority_device_text, "cuda/device.cuh");
GK_EMBED(gk_majority_strips_text, "cuda/ising/majority/strips.cuh");

namespace gk::majority {
namespace {

GK_COUNTER(majority_kernels_compiled)

/* strips.cuh and all that it includes, by the names in their #include lines. */
const char *const HEADER_NAMES[] = {"core/inline.h", "core/ising/packed_rows.h",
                                    "core/ising/majority/step.h", "device.cuh",
                                    "ising/majority/strips.cuh"};
const char *const HEADER_TEXTS[] = {gk_majority_inline_text, gk_majority_packed_rows_text,
                                    gk_majority_step_text, gk_majority_device_text,
                                    gk_majority_strips_text};
static_assert(std::size(HEADER_NAMES) == std::size(HEADER_TEXTS));
const Headers HEADERS = {
    .count = std::size(HEADER_NAMES), .names = HEADER_NAMES, .texts = HEADER_TEXTS};

struct Source {
    char text[1024 + 64 * GK_MAJORITY_MAX_GATES];
    size_t length = 0;

    __attribute__((format(printf, 2, 3))) void print(const char *format, ...) {
        va_list arguments;
        va_start(arguments, format);
        length += vsnprintf(text + length, sizeof text - length, format, arguments);
        va_end(arguments);
    }
};

/* The majority of the gate's three inputs after its negation, for gk::logic. */
int carry_truth_table(const gk_majority_gate &gate) {
    return gate.negation == GK_MAJORITY_NEGATE_NONE    ? 0xE8
           : gate.negation == GK_MAJORITY_NEGATE_FIRST ? 0x8E
                                                       : 0xD4;
}

void print_kernel(const gk_majority_circuit &circuit, bool wide, Source &source) {
    source.print(R"(#include "ising/majority/strips.cuh"
template <int CARRY> __device__ __forceinline__
void add(uint32_t a, uint32_t b, uint32_t c, uint32_t &sum, uint32_t &carry) {
    sum = gk::logic<0x96>(a, b, c);
    carry = gk::logic<CARRY>(a, b, c);
}
extern "C" __global__ void generated(const gk::majority::Strips strips) {
    using namespace gk::majority;
    step_own_strip<%s>(strips, [](const Stencil &stencil) {
        uint32_t s[%d];
        for (int site = 0; site < GK_MAJORITY_SITES; site++)
            s[site] = stencil.sites[site];
        s[%d] = 0;
)",
                 wide ? "WideRows" : "AnyRows", GK_MAJORITY_SLOT_NONE + 1, GK_MAJORITY_SLOT_ZERO);
    for (int index = 0; index < circuit.gate_count; index++) {
        const gk_majority_gate &gate = circuit.gates[index];
        source.print("add<%d>(s[%d], s[%d], s[%d], s[%d], s[%d]);\n", carry_truth_table(gate),
                     gate.inputs[0], gate.inputs[1], gate.inputs[2], gate.sum, gate.carry);
    }
    source.print("return %ss[%d]; }); }\n", circuit.output_negated ? "~" : "", circuit.output);
}

struct Kernel : gk_majority_compiled_kernel {
    int gpu;
    Program program;
    std::atomic<int> owners;
};

void release(void *address) {
    auto *kernel = static_cast<Kernel *>(address);
    if (--kernel->owners > 0)
        return;
    if (kernel->program.module)
        on_gpu(kernel->gpu, [=](gk_context *context) {
            gk_gpu.wait_for_all(context); /* Deferred calls may have queued it on any stream. */
            unload(kernel->program);
        });
    delete kernel;
}

/* Threads that race here each compile, and the first to finish is kept. */
gk_status compile_and_publish(gk_context *context, gk_majority_rule *rule, bool wide) {
    auto *kernel = new (std::nothrow) Kernel{{release}, context->gpu, {}, {1}};
    if (!kernel)
        return gk_fail(context, GK_MEMORY_ERROR, "cannot allocate %zu bytes", sizeof(Kernel));
    Source source;
    print_kernel(gk_majority_best_vote(rule)->circuit, wide, source);
    gk_status status = compile(context, source.text, HEADERS, &kernel->program);
    gk_counter_add(&majority_kernels_compiled, kernel->program.kernel != nullptr);
    gk_majority_compiled_kernel *none = nullptr;
    if (status != GK_OK ||
        !__atomic_compare_exchange_n(&rule->kernels[context->gpu][wide], &none, kernel, false,
                                     __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        release(kernel);
    return status;
}

} // namespace

gk_status generated_kernel(gk_context *context, gk_majority_rule *rule, bool wide,
                           Program *program) {
    gk_majority_compiled_kernel **slot = &rule->kernels[context->gpu][wide];
    if (!__atomic_load_n(slot, __ATOMIC_ACQUIRE))
        GK_TRY(compile_and_publish(context, rule, wide));
    auto *kernel = static_cast<Kernel *>(__atomic_load_n(slot, __ATOMIC_ACQUIRE));
    *program = kernel->program;
    if (!context->capturing)
        return GK_OK;
    kernel->owners++;
    return gk_keep_for_graph(context, release, kernel);
}

} // namespace gk::majority
