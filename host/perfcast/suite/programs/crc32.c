/* Table-driven CRC-32 of packets of SIZE bytes.
 * Sizes: 8 64 1500 60000 1000000 */
#include "suite.h"

static u32 table[256];
static u8 *packet;

static u32 crc(const u8 *bytes, u32 length) {
    u32 remainder = 0xffffffff;
    for (u32 i = 0; i < length; i++)
        remainder = remainder >> 8 ^ table[(remainder ^ bytes[i]) & 255];
    return ~remainder;
}

static void prepare(u32 size) {
    for (u32 byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (u32 bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    REQUIRE(crc((const u8 *)"123456789", 9) == 0xcbf43926);
    packet = make_noise(size);
}

static void work(u32 size) {
    packet[below(size)]++;
    emit(crc(packet, size));
}
