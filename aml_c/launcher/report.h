/* A result on standard output. */
#pragma once

#include "run.h"

void print_json(struct launcher *launcher, const struct result *result);
void print_json_error(const char *message);
void print_table(struct launcher *launcher, const struct request *request,
                 const struct result *result);
