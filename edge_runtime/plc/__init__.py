"""Reading the PLC: request plan, register decoding and the Modbus client."""
