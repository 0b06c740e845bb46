/* The floor: read the registers with libmodbus, and do nothing with them.
 * floor PORT REGISTERS INTERVAL_S */
#include <modbus.h>
#include <stdlib.h>
#include <time.h>

enum { BLOCK = 124, SECOND_NS = 1000000000 };

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    int registers = atoi(argv[2]);
    long interval_ns = atof(argv[3]) * SECOND_NS;
    modbus_t *link = modbus_new_tcp("127.0.0.1", atoi(argv[1]));
    modbus_set_response_timeout(link, 5, 0);
    if (modbus_connect(link) < 0) return 1;
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (;;) {
        uint16_t block[BLOCK];
        for (int start = 0; start < registers; start += BLOCK) {
            int count = registers - start < BLOCK ? registers - start : BLOCK;
            if (modbus_read_registers(link, start, count, block) != count) return 1;
        }
        due.tv_nsec += interval_ns;
        due.tv_sec += due.tv_nsec / SECOND_NS;
        due.tv_nsec %= SECOND_NS;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}
