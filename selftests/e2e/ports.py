"""A loopback port for a server that has to be told one. Run as a program, it prints it."""

import socket


def free_port():
    """It is left in TIME_WAIT. For a minute the kernel then gives it to no other test, but only
    to a server that names it and sets SO_REUSEADDR or SO_REUSEPORT."""
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as listener:
        with socket.create_connection(listener.getsockname()):
            listener.accept()[0].close()
        return listener.getsockname()[1]


if __name__ == "__main__":
    print(free_port())
