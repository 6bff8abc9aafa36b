/* Takes points within SIZE metres to polar form and back, through the maths library.
 * Sizes: 2 40 3000 500000 */
#include "suite.h"

static void prepare(u32 size) {
    (void)size;
}

static void work(u32 size) {
    for (u32 point = 0; point < 200; point++) {
        double east = between(-(i32)size, (i32)size), north = between(-(i32)size, (i32)size);
        double height = between(1, (i32)size), ground = sqrt(east * east + north * north);
        double bearing = atan2(east, north), elevation = atan2(height, ground);
        double decibels = 20 * log10(hypot(ground, height));
        double range = pow(10, decibels / 20);
        emit_whole(range * cos(elevation) * sin(bearing));
        emit_whole(range * cos(elevation) * cos(bearing));
        emit_whole(range * sin(elevation));
    }
}
