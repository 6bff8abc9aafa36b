#include "text.h"

#include <stdarg.h>

bool aml_read_text(char *text, size_t size, const char *format, ...) {
    char path[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    if (length <= 0)
        return false;
    text[length - (text[length - 1] == '\n')] = '\0';
    return true;
}

bool aml_take_number(const char **text, int base, uint64_t *number) {
    if (!strspn(*text, base == 16 ? "0123456789abcdefABCDEF" : "0123456789"))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, strncmp(*text, "0x", 2) ? base : 16);
    *text = end;
    return !errno;
}

bool aml_parse_cpus(const char *text, cpu_set_t *cpus) {
    CPU_ZERO(cpus);
    do {
        uint64_t first, last;
        if (!aml_take_number(&text, 10, &first))
            return false;
        last = first;
        if (*text == '-') {
            text++;
            if (!aml_take_number(&text, 10, &last))
                return false;
        }
        if (first > last || last >= CPU_SETSIZE)
            return false;
        for (size_t cpu = first; cpu <= last; cpu++)
            CPU_SET(cpu, cpus);
    } while (*text++ == ',');
    return text[-1] == '\0';
}
