/* Products of matrices that are on the back end. */
#ifndef GK_CORE_MODULAR_MUL_H
#define GK_CORE_MODULAR_MUL_H

#include "backend.h"
#include "core/modular/product.h"

/* A product of any size, by the method that the planner chooses. Frees its scratch on return. */
gk_status gk_modular_mul(gk_context *context, gk_mod_product product);

/* target += a @ b */
gk_status gk_modular_addmul(gk_context *context, const gk_mod_ring *ring, gk_mod_dims dims,
                            gk_mod_matrix a, gk_mod_matrix b, gk_mod_matrix target);

#endif
