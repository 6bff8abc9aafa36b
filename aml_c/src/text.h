/* The small texts that the kernel and users write. */
#pragma once

#include "base.h"

/* Reads the start of the file whose path `format` gives. False if there is nothing to read. */
INTERNAL bool aml_read_text(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Reads a number without sign or space at *text, and moves past it. */
INTERNAL bool aml_take_number(const char **text, int base, uint64_t *number);

/* Reads a list such as "0-3,6". */
INTERNAL bool aml_parse_cpus(const char *text, cpu_set_t *cpus);
