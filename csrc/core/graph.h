/* What captured CUDA graphs keep alive. backend.h has gk_keep_for_graph. */
#ifndef GK_CORE_GRAPH_H
#define GK_CORE_GRAPH_H

/* Releases what was kept for graphs that are gone. That may wait for the GPU. */
void gk_release_orphans(void);

#endif
