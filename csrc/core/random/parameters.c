/* Stages the parameters of a law, and reports their faults in NumPy's words. */
#include "core/array.h"
#include "core/random/ops.h"
#include "core/random/random.h"

/* ---- Faults ---- */

typedef struct {
    uint8_t faults[2][GK_RANDOM_FAULTS];
    gk_random_law law;
    gk_dtype result;
} fault_record;

static gk_status report(gk_context *context, gk_random_fault fault, const char *name,
                        gk_dtype result) {
    gk_status error = GK_VALUE_ERROR;
    switch (fault) {
    case GK_TOO_LARGE: return gk_fail(context, error, "%s value too large", name);
    case GK_NEGATIVE: return gk_fail(context, error, "%s < 0", name);
    case GK_NEGATIVE_OR_NAN: return gk_fail(context, error, "%s < 0 or %s is NaN", name, name);
    case GK_NOT_POSITIVE: return gk_fail(context, error, "%s <= 0", name);
    case GK_NO_PROBABILITY: return gk_fail(context, error, "p < 0, p > 1 or p is NaN");
    case GK_RANGE_NOT_FINITE:
        return gk_fail(context, GK_OVERFLOW_ERROR, "high - low range exceeds valid bounds");
    case GK_RANGE_NEGATIVE: return gk_fail(context, error, "high - low < 0");
    case GK_LOW_AT_HIGH: return gk_fail(context, error, "low >= high");
    case GK_LOW_ABOVE_HIGH: return gk_fail(context, error, "low > high");
    default:
        return result.kind == GK_BOOL
                   ? gk_fail(context, error, "%s is out of bounds for bool", name)
                   : gk_fail(context, error, "%s is out of bounds for %sint%d", name,
                             result.kind == GK_UINT ? "u" : "", 8 * result.size);
    }
}

static gk_status check_record(gk_context *context, const void *memory) {
#define NAMES(law, size, blocks, type, first, first_constraint, second, ...) {first, second},
    static const char *const names[][2] = {GK_RANDOM_LAWS(NAMES)};
    const fault_record *record = memory;
    for (int parameter = 0; parameter < 2; parameter++)
        for (gk_random_fault fault = GK_NO_FAULT + 1; fault < GK_RANDOM_FAULTS; fault++)
            if (record->faults[parameter][fault])
                return report(context, fault, names[record->law][parameter], record->result);
    return GK_OK;
}

static gk_status check_numbers(gk_context *context, gk_random_law law,
                               gk_random_parameters parameters) {
    fault_record record = {.law = law, .result = parameters.result};
    uint64_t values[] = {parameters.each[0].element, parameters.each[1].element};
    parameters.faults = record.faults;
    return gk_random_are_valid(law, &parameters, values) ? GK_OK : check_record(context, &record);
}

/* ---- Arrays ---- */

/* Finds the runs, and shortens to 1 the axes of `array` along which it is broadcast. */
static gk_status find_runs(gk_context *context, const gk_array *out, gk_array *array,
                           gk_random_parameter *parameter) {
    int64_t divisor = gk_array_size(out);
    bool is_in_run = false;
    for (int axis = 0, own = array->ndim - out->ndim; axis < out->ndim; axis++, own++) {
        int64_t length = out->shape[axis];
        divisor /= length;
        if (own > axis || (own >= 0 && array->shape[own] != 1 && array->shape[own] != length))
            return gk_fail(context, GK_VALUE_ERROR, "a parameter changed its shape");
        if (own >= 0 && array->strides[own] == 0)
            array->shape[own] = 1;
        if (length == 1)
            continue;
        bool varies = own >= 0 && array->shape[own] > 1;
        if (varies && !is_in_run) {
            if (parameter->runs == GK_RANDOM_MAX_RUNS)
                return gk_fail(context, GK_VALUE_ERROR,
                               "a parameter is broadcast between more than %d groups of axes: "
                               "pass a full copy of it",
                               GK_RANDOM_MAX_RUNS);
            parameter->lengths[parameter->runs++] = 1;
        }
        if (varies) {
            parameter->lengths[parameter->runs - 1] *= length;
            parameter->divisors[parameter->runs - 1] = divisor;
        }
        is_in_run = varies;
    }
    parameter->is_dense = gk_array_size(array) == gk_array_size(out);
    return GK_OK;
}

static gk_status stage(gk_context *context, const gk_array *given, const gk_array *out,
                       gk_random_parameter *parameter) {
    const gk_backend *backend = context->backend;
    gk_array array = *given;
    GK_TRY(find_runs(context, out, &array, parameter));
    GK_TRY(gk_stage_input(context, backend, &array, &parameter->data));
    const char *start = parameter->data;
    size_t bytes = gk_array_bytes(&array);
    if (!gk_is_clean(out) || start >= out->data + gk_array_bytes(out) || start + bytes <= out->data)
        return GK_OK;
    void *copy; /* The result would overwrite it. */
    GK_TRY(gk_scratch(context, backend, bytes, &copy));
    parameter->data = copy;
    return backend->copy(context, copy, start, bytes);
}

gk_status gk_random_open_request(gk_context *context, const gk_random_request *request,
                                 const gk_array *out, gk_random_stretch *whole) {
    *whole = (gk_random_stretch){
        .law = request->law, .parameters = request->parameters, .count = gk_array_size(out)};
    gk_random_parameters *parameters = &whole->parameters;
    /* NumPy draws no integers from an empty range without complaint. */
    bool is_excused =
        whole->count == 0 && gk_random_constraint_of(request->law, 0) == GK_INTEGER_LOW;
    if (!request->arrays[0] && !request->arrays[1] && !is_excused)
        return check_numbers(context, request->law, *parameters);
    if (whole->count == 0)
        return GK_OK;
    for (int i = 0; i < 2; i++)
        if (request->arrays[i])
            GK_TRY(stage(context, request->arrays[i], out, &parameters->each[i]));
    fault_record *record;
    GK_TRY(gk_check_later(context, check_record, sizeof *record, (void **)&record));
    *record = (fault_record){.law = request->law, .result = parameters->result};
    parameters->faults = record->faults;
    if (!context->writes_in_place || context->deferred)
        return GK_OK;
    GK_TRY(context->backend->random->check_parameters(context, whole));
    return gk_check_unless_deferred(context);
}
