// Exactly 2,000,005 instructions on aarch64, from exec to exit.
    .global _start
_start:
    movz x0, #0x4240
    movk x0, #0xf, lsl #16
1:  subs x0, x0, #1
    b.ne 1b
    mov x0, #0
    mov x8, #93
    svc #0
