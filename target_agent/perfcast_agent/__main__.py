"""usage: python -m perfcast_agent FOLDER TOKEN SERIAL_RATE

Speaks the protocol on its standard streams. perfcast starts it; there is no need to by hand.
"""

import os
import signal
import sys

from perfcast_agent.server import Server
from perfcast_agent.uplink import Uplink


def main() -> None:
    folder, token, serial_rate = sys.argv[1:]
    # The shell waits for the parent, which ends when the child gives up the link. So a console is
    # free again while the child finishes its queue.
    released, holding = os.pipe()
    if os.fork():
        os.close(holding)
        os.read(released, 1)
        os._exit(0)
    os.close(released)
    os.setsid()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    Server(folder, Uplink(int(token), float(serial_rate), holding)).serve()


if __name__ == "__main__":
    main()
