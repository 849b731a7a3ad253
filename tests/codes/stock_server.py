"""Starts CODES's own server on loopback, without the two model families that need torch.

    stock_server.py CODES_SOURCE PORT

The iteration-time code runs unchanged, and reads its ZMQML_* variables.
"""

import importlib
import sys
from typing import Any
from unittest.mock import MagicMock

if __name__ == "__main__":
    sys.path.insert(0, f"{sys.argv[1]}/src/surrogate/zmqml")
    sys.modules.update({"runmlpacketdelay": MagicMock(), "model.mleventtime": MagicMock()})
    server: Any = importlib.import_module("zmqmlserver")
    server.endpoint = f"tcp://127.0.0.1:{int(sys.argv[2])}"
    server.zmq_cmd_listener()
