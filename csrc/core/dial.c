#include "core/dial.h"

#include <string.h>

static gk_dial *dials;

void gk_register_dial(gk_dial *dial) {
    dial->next = dials;
    dials = dial;
}

gk_dial *gk_find_dial(const char *name) {
    gk_dial *dial = dials;
    while (dial && strcmp(dial->name, name) != 0)
        dial = dial->next;
    return dial;
}
