// Whether a result has the times of all the work that its program asked for.
#pragma once
#include "cli/values.h"

char *why_incomplete(const json_t *result); // NULL where it has; the caller frees it
