/* The launcher's side of named regions: see region_table.h. */
#pragma once

#include "counting.h"
#include "region_table.h"

struct collector {
    int listener; /* -1 if none could be had */
    int table;    /* -1 until a process of this run asks for it */
    char variable[32];
    enum region_problem problem;
};

struct region_total {
    char name[REGION_NAME_SIZE];
    int64_t calls, nanoseconds, counts[AML_MAX_EVENTS];
};

void open_collector(struct collector *collector);
void answer_program(struct collector *collector, const struct counting *counting);
/* Gives the regions in order of first use, from *cursor = 0 until it returns false. */
bool next_region(struct collector *collector, const struct counting *counting, unsigned *cursor,
                 struct region_total *total);
/* What went wrong with the regions, or NULL. Ask after the last of them. */
const char *region_problem(const struct collector *collector);
void forget_regions(struct collector *collector);
