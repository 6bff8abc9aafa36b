/* usage: handle EVENTS FLAGS ROUNDS PAGES. Both C and C++.
 * Prints whether reads were in user space, then the counts of the first region. */
#include "work.h"

#include <aml.h>
#include <stdio.h>

int main(int argc, char **argv) {
    struct aml_counters counters;
    int64_t counts[AML_MAX_EVENTS];
    int error = argc == 5 ? aml_open(&counters, argv[1], atoi(argv[2])) : -1;
    if (error) {
        puts(aml_explain(error));
        return 1;
    }
    long rounds = atol(argv[3]), pages = atol(argv[4]);
    if (rounds) {
        aml_start(&counters);
        spin(rounds);
        aml_stop(&counters);
    } else if (pages) {
        aml_start(&counters);
        touch_pages(pages);
        aml_stop(&counters);
    } else {
        aml_start(&counters);
        aml_stop(&counters);
    }
    touch_pages(100);
    aml_read(&counters, counts);
    printf("%d", counters.user_reads);
    for (int i = 0; i < counters.size; i++)
        printf(" %lld", (long long)counts[i]);
    aml_close(&counters);
    return 0;
}
