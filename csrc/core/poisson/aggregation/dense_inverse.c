/* The inverse of the coarsest level, on the host, by the elimination of Grassmann, Taksar and
 * Heyman. Each pivot is the sum of what its node still conducts, so nothing is subtracted, and
 * every entry is accurate whatever the contrast.
 *
 * It is kept as two factors. In their product, the huge constant that a tiny shift allows would
 * round away all the rest.
 *
 * The last node of a floating component has a pivot of exactly 0, and is held at 0.
 */
#include <string.h>

#include "core/poisson/aggregation/hierarchy.h"

/* Only the upper triangle of `matrix` is used. Row k goes from the conductances between k and later
 * nodes to their shares of its pivot, and its diagonal becomes 1 / pivot. */
static void eliminate(int64_t nodes, double *matrix, double *row_sum) {
    for (int64_t k = 0; k < nodes; k++) {
        double *row = matrix + k * nodes, pivot = row_sum[k];
        for (int64_t j = k + 1; j < nodes; j++)
            pivot += row[j];
        row[k] = pivot > 0 ? 1 / pivot : 0;
        for (int64_t i = k + 1; i < nodes; i++) {
            double share = row[i] *= row[k];
            if (share == 0)
                continue;
            row_sum[i] += share * row_sum[k];
            for (int64_t j = i + 1; j < nodes; j++)
                matrix[i * nodes + j] += share * row[j];
        }
    }
}

/* The inverse is V D transpose(V), where D holds 1 / pivot, and a node's row of V is the later
 * nodes' rows, weighted by its shares. Stores V, and then D transpose(V). */
static void substitute_back(int64_t nodes, const double *factors, double *inverse) {
    double *scaled = inverse + nodes * nodes;
    for (int64_t k = nodes - 1; k >= 0; k--) {
        const double *shares = factors + k * nodes;
        double *row = inverse + k * nodes;
        row[k] = 1;
        for (int64_t i = k + 1; i < nodes; i++)
            for (int64_t j = i; j < nodes && shares[i] > 0; j++)
                row[j] += shares[i] * inverse[i * nodes + j];
        for (int64_t j = k; j < nodes; j++)
            scaled[j * nodes + k] = factors[j * nodes + j] * row[j];
    }
}

static gk_status download_copy(gk_context *context, const void *source, size_t bytes, void **copy) {
    GK_TRY(gk_scratch(context, &gk_cpu_backend, bytes, copy));
    return bytes ? context->backend->download(context, *copy, source, bytes) : GK_OK;
}

#define DOWNLOAD(source, count, copy)                                                              \
    download_copy(context, source, (size_t)(count) * sizeof *(source), (void **)&(copy))

gk_status gk_agg_invert(gk_context *context, const gk_agg_level *level, double *inverse) {
    int64_t nodes = level->graph.nodes, entries = nodes * nodes;
    gk_agg_graph graph = level->graph;
    GK_TRY(DOWNLOAD(level->graph.starts, nodes, graph.starts));
    GK_TRY(DOWNLOAD(level->graph.ends, nodes, graph.ends));
    GK_TRY(DOWNLOAD(level->graph.edges, level->edge_room, graph.edges));
    GK_TRY(DOWNLOAD(level->graph.row_sum, nodes, graph.row_sum));

    double *matrix;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, 3 * entries, matrix));
    memset(matrix, 0, (size_t)(3 * entries) * sizeof *matrix);
    for (int64_t node = 0; node < nodes; node++) {
        GK_AGG_EACH_EDGE (edge, &graph, node) {
            matrix[node * nodes + edge->node] += edge->conductance;
        }
    }
    eliminate(nodes, matrix, graph.row_sum);
    substitute_back(nodes, matrix, matrix + entries);
    return context->backend->upload(context, inverse, matrix + entries,
                                    (size_t)(2 * entries) * sizeof *matrix);
}
