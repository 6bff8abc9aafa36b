/* A register machine that interprets a random program of SIZE instructions.
 * Sizes: 16 120 1000 8000 60000 */
#include "suite.h"

enum { ADD, SUBTRACT, MULTIPLY, XOR, ROTATE, CONSTANT, LOAD, STORE, SKIP_IF_LESS, OPERATIONS };
enum { REGISTERS = 16, CELLS = 1024 };

static struct Instruction {
    u8 operation, target, source, constant;
} *program;
static u32 registers[REGISTERS], memory[CELLS];

static void prepare(u32 size) {
    ALLOCATE(program, size);
    for (u32 i = 0; i < size; i++) {
        program[i].operation = (u8)below(OPERATIONS);
        program[i].target = (u8)below(REGISTERS);
        program[i].source = (u8)below(REGISTERS);
        program[i].constant = (u8)random32();
    }
}

static void work(u32 size) {
    for (u32 i = 0; i < REGISTERS; i++)
        registers[i] = random32();
    for (u32 pass = 0; pass < 8; pass++)
        for (u32 counter = 0; counter < size; counter++) {
            struct Instruction next = program[counter];
            u32 *target = &registers[next.target], source = registers[next.source];
            switch (next.operation) {
            case ADD:
                *target += source;
                break;
            case SUBTRACT:
                *target -= source;
                break;
            case MULTIPLY:
                *target *= source | 1;
                break;
            case XOR:
                *target ^= source;
                break;
            case ROTATE:
                *target = rotate(source, 1 + next.constant % 31);
                break;
            case CONSTANT:
                *target += next.constant;
                break;
            case LOAD:
                *target ^= memory[source % CELLS];
                break;
            case STORE:
                memory[source % CELLS] = *target;
                break;
            case SKIP_IF_LESS:
                counter += *target < source;
                break;
            }
        }
    for (u32 i = 0; i < REGISTERS; i++)
        emit(registers[i]);
}
