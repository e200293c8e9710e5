// What ptxas has written into a cubin about its functions.
#pragma once
#include "frontend/containers/cubin.h"

void add_resources(Arena *scratch, const Cubin *cubin, Arena *arena, ResourceList *resources);
