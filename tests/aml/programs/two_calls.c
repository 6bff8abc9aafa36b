/* The shape of Listing 1 of Saeed et al., which has no #include: build it with -include. */
int main() {
    uint64_t codes[] = {0x08, 0x11, 0x03};
    int measurement = instrument_start(codes, 3);
    spin(1000000);
    instrument_stop(measurement);
}
