/* Kalman filters that track the position and speed of SIZE targets.
 * Sizes: 1 4 100 8000 */
#include "suite.h"

enum { READINGS = 40 };

static struct Track {
    double start, true_speed, position, speed;
    double position_variance, covariance, speed_variance;
} *tracks;

static void update(struct Track *track, double reading) {
    track->position += track->speed;
    track->position_variance += 2 * track->covariance + track->speed_variance;
    track->covariance += track->speed_variance;
    double surprise = reading - track->position, variance = track->position_variance + 1;
    double position_gain = track->position_variance / variance;
    double speed_gain = track->covariance / variance;
    track->position += position_gain * surprise;
    track->speed += speed_gain * surprise;
    track->speed_variance -= speed_gain * track->covariance;
    track->covariance *= 1 - position_gain;
    track->position_variance *= 1 - position_gain;
}

static void prepare(u32 size) {
    ALLOCATE(tracks, size);
}

static void work(u32 size) {
    for (u32 i = 0; i < size; i++) {
        tracks[i] = (struct Track){.position_variance = 1e6, .speed_variance = 1e6};
        tracks[i].start = between(-999, 999);
        tracks[i].true_speed = between(-20, 20);
    }
    for (u32 time = 0; time < READINGS; time++)
        for (u32 i = 0; i < size; i++) /* the noise is too faint to change a rounded estimate */
            update(&tracks[i],
                   tracks[i].start + time * tracks[i].true_speed + between(-9, 9) * 0.01);
    for (u32 i = 0; i < size; i++) {
        emit_whole(tracks[i].position);
        emit_whole(tracks[i].speed);
    }
}
