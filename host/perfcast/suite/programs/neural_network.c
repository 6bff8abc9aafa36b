/* Inference by three 8-bit layers of SIZE neurons.
 * Sizes: 16 64 200 600 1400 */
#include "suite.h"

enum { LAYERS = 3 };

static int8_t *weights;
static u8 *inputs, *outputs;

static void prepare(u32 size) {
    weights = (int8_t *)make_noise(LAYERS * size * size);
    ALLOCATE(inputs, size);
    ALLOCATE(outputs, size);
}

static void work(u32 size) {
    const int8_t *row = weights;
    for (u32 i = 0; i < size; i++)
        inputs[i] = (u8)random32();
    for (u32 layer = 0; layer < LAYERS; layer++) {
        for (u32 neuron = 0; neuron < size; neuron++, row += size) {
            i32 sum = 0;
            for (u32 i = 0; i < size; i++)
                sum += row[i] * inputs[i];
            outputs[neuron] = (u8)CLAMP(sum / 1024, 0, 255);
            emit((u32)sum);
        }
        SWAP(u8 *, inputs, outputs);
    }
}
