/* An instrumented program's way to its launcher. */
#pragma once

#include "region_table.h"

struct attachment {
    struct region_table *table;
    int counter_count, counters[AML_MAX_EVENTS];
};

/* Connects at the first call. NULL if no launcher is collecting regions. */
INTERNAL const struct attachment *aml_attachment(void);
