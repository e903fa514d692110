#include "common.cuh"

const gk_backend gk::backend = {
    allocate, release, upload,   download,  copy,        copy_strided, clear,
    wait,     &ising,  &thermal, &counting, &random_ops, &modular,     &poisson,
};
