/* A Modbus server that shares no code with ours: libmodbus_server tcp PORT | rtu DEVICE
 *
 * Holding registers 0 to 399 and input registers 0 to 99 hold 1000 + address and 2000 + address.
 * Holding 300 on has -1234.5 as a float in the orders ABCD and CDAB. Coil n is set when 3 divides n,
 * and discrete input n when 5 does; there are 100 of each. Other addresses are refused. */
#include <modbus.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    modbus_mapping_t *map = modbus_mapping_new(100, 100, 400, 100);
    for (int n = 0; n < 400; n++) map->tab_registers[n] = 1000 + n;
    for (int n = 0; n < 100; n++) {
        map->tab_input_registers[n] = 2000 + n;
        map->tab_bits[n] = n % 3 == 0;
        map->tab_input_bits[n] = n % 5 == 0;
    }
    float value = -1234.5f;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    map->tab_registers[300] = map->tab_registers[303] = bits >> 16;
    map->tab_registers[301] = map->tab_registers[302] = bits & 0xffff;

    int is_tcp = strcmp(argv[1], "tcp") == 0;
    modbus_t *link = is_tcp ? modbus_new_tcp("127.0.0.1", atoi(argv[2]))
                            : modbus_new_rtu(argv[2], 115200, 'N', 8, 1);
    modbus_set_slave(link, 7);
    modbus_set_response_timeout(link, 0, 1000); /* it sleeps this long before some exceptions */
    int listener = is_tcp ? modbus_tcp_listen(link, 1) : modbus_connect(link);
    if (listener < 0) return 1;
    puts("ready");
    fflush(stdout);
    do {
        if (is_tcp && modbus_tcp_accept(link, &listener) < 0) return 1;
        uint8_t request[MODBUS_TCP_MAX_ADU_LENGTH];
        for (int size; (size = modbus_receive(link, request)) >= 0;)
            if (size > 0) modbus_reply(link, request, size, map);
        modbus_close(link);
    } while (is_tcp);
    return 0;
}
