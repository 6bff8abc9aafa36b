/* What an instrumented program shares with the launcher.
 *
 * At its first region, a process connects to the abstract socket that REGIONS_VARIABLE names. It is
 * sent the table's file, then each counter of the launcher that opened. It reads those and opens
 * none: a second set would compete with the first for the PMU, and neither would be exact.
 *
 * No field is wider than 32 bits, so the layout is the same for a 32-bit program on a 64-bit board.
 */
#pragma once

#include "base.h"

#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/un.h>

#define REGIONS_VARIABLE "AML_REGIONS"

enum { TABLE_VERSION = 1, MAX_REGIONS = 256, MAX_OPEN_REGIONS = 32, REGION_NAME_SIZE = 64 };

enum region_problem {
    NO_PROBLEM,
    BAD_NAME,
    TOO_MANY_NAMES,
    TOO_MANY_OPEN,
    END_WITHOUT_BEGIN,
    NEVER_ENDED,
    SIDE_BY_SIDE,
    OTHER_VERSION,
    NO_TABLE,
};

struct sum { /* older Arm cores have no 64-bit atomics */
    atomic_uint low, high;
};

struct region {
    atomic_uint hash; /* of the name; 0 until that is written */
    atomic_uint unended;
    char name[REGION_NAME_SIZE];
    struct sum calls, nanoseconds;
    struct {
        struct sum sum;
        atomic_int error;
    } counts[AML_MAX_EVENTS]; /* in the order in which the counters were sent */
};

struct table_head {
    uint32_t version;    /* these two keep their place in every version */
    atomic_uint problem; /* the latest */
    atomic_uint used;    /* two threads that race may each add the same name */
    atomic_uint threads_inside;
};

struct region_table {
    struct table_head head;
    struct region regions[MAX_REGIONS];
};

union descriptors { /* as they cross the socket */
    struct cmsghdr header;
    char space[CMSG_SPACE((1 + AML_MAX_EVENTS) * sizeof(int))];
};
