"""The events that Linux names alike on every machine, as `perf` spells them."""

from __future__ import annotations

HARDWARE, SOFTWARE, CACHE, RAW = 0, 1, 3, 4

_HARDWARE = (
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
)
_SOFTWARE = (
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
)
_CACHES = ("L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node")
_ACCESSES = (("loads", "load"), ("stores", "store"), ("prefetches", "prefetch"))
_MEANINGLESS = ("L1-icache-store", "iTLB-store", "iTLB-prefetch", "branch-store", "branch-prefetch")

SOFTWARE_EVENTS = {name: [SOFTWARE, config] for config, name in enumerate(_SOFTWARE)}
HARDWARE_EVENTS = {
    **{name: [HARDWARE, config] for config, name in enumerate(_HARDWARE)},
    **{
        f"{cache}-{result}": [CACHE, level | access << 8 | missed << 16]
        for level, cache in enumerate(_CACHES)
        for access, (many, one) in enumerate(_ACCESSES)
        for missed, result in enumerate((many, f"{one}-misses"))
        if f"{cache}-{one}" not in _MEANINGLESS
    },
}

# No program can start without these, so a count of 0 means that the counter is dead.
CERTAIN = {
    *_HARDWARE,
    "L1-dcache-loads",
    "L1-dcache-load-misses",
    "L1-dcache-stores",
    "L1-icache-loads",
    "L1-icache-load-misses",
    "dTLB-loads",
    "branch-loads",
    "branch-load-misses",
} - {"cache-misses"}

# The codes to which Linux maps generic events on Arm.
ARM_CODES = {
    "cycles": 0x11,
    "instructions": 0x08,
    "cache-references": 0x04,
    "cache-misses": 0x03,
    "branches": 0x0C,
    "branch-misses": 0x10,
    "bus-cycles": 0x1D,
    "L1-dcache-loads": 0x04,
    "L1-dcache-load-misses": 0x03,
    "L1-icache-loads": 0x14,
    "L1-icache-load-misses": 0x01,
    "dTLB-load-misses": 0x05,
    "iTLB-load-misses": 0x02,
}
