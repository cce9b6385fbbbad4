"""The gateware end of the host link: a reliable byte pipe over a UART."""
