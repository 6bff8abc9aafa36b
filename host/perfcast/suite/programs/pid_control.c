/* SIZE fixed-point PID controllers, each driving a simulated motor.
 * Sizes: 1 8 200 5000 40000 */
#include "suite.h"

enum { TICKS = 24, MOST_DRIVE = 4000, MOST_INTEGRAL = 20000 };

static struct Loop {
    i32 wanted, speed, integral, last_error;
} *loops;

static void tick(struct Loop *loop) {
    i32 error = loop->wanted - loop->speed;
    loop->integral = CLAMP(loop->integral + error, -MOST_INTEGRAL, MOST_INTEGRAL);
    i32 drive = (700 * error + 60 * loop->integral + 90 * (error - loop->last_error)) / 256;
    loop->last_error = error;
    loop->speed += (CLAMP(drive, -MOST_DRIVE, MOST_DRIVE) - loop->speed) / 6;
}

static void prepare(u32 size) {
    ALLOCATE(loops, size);
}

static void work(u32 size) {
    for (u32 i = 0; i < size; i++)
        loops[i].wanted = between(-3000, 3000);
    for (u32 time = 0; time < TICKS; time++)
        for (u32 i = 0; i < size; i++)
            tick(&loops[i]);
    for (u32 i = 0; i < size; i++)
        emit((u32)(loops[i].speed + loops[i].integral));
}
