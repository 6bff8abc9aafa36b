/* usage: count_bits NUMBERS. With none it is the tiny program, and with many the large one.
 * Built with -DINSTRUMENTED, it measures itself. */
#include <stdlib.h>
#ifdef INSTRUMENTED
#include <aml.h>
#endif

static volatile unsigned long total;

int main(int argc, char **argv) {
    unsigned long numbers = argc > 1 ? strtoul(argv[1], NULL, 10) : 0, bits = 0;
#ifdef INSTRUMENTED
    uint64_t cycles_and_instructions[] = {0x11, 0x08};
    int fd = instrument_start(cycles_and_instructions, 2);
#endif
    for (unsigned long number = 0; number < numbers; number++)
        for (unsigned long rest = number; rest; rest >>= 1)
            bits += rest & 1;
    total = bits;
#ifdef INSTRUMENTED
    instrument_stop(fd);
#endif
    return 0;
}
