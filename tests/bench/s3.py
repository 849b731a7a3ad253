"""A campaign written to MinIO through a relay that adds 30 ms to every round trip."""

import asyncio
import os
import tempfile
import threading
from itertools import count
from pathlib import Path

from dataset import in_turns, show
from harness import command
from measure import Cost, codes, header, measure
from scale import campaign
from services import Minio, free_port

ONE_WAY_SECONDS = 0.015


async def forward(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    """Reads on while earlier bytes wait, so that the delay does not limit the bandwidth."""
    loop = asyncio.get_running_loop()
    try:
        while chunk := await source.read(1 << 20):
            loop.call_later(ONE_WAY_SECONDS, target.write, chunk)
    except ConnectionError:
        pass
    loop.call_later(ONE_WAY_SECONDS, target.close)


async def relay(port: int, upstream: str) -> None:
    async def connect(request: asyncio.StreamReader, reply: asyncio.StreamWriter) -> None:
        host, their_port = upstream.split(":")
        their_reply, their_request = await asyncio.open_connection(host, their_port)
        await asyncio.gather(forward(request, their_request), forward(their_reply, reply))

    server = await asyncio.start_server(connect, "127.0.0.1", port, limit=1 << 20)
    await server.serve_forever()


def main(work: Path, minio: Minio) -> None:
    minio.request("lab", "-X", "PUT")
    port, numbers = free_port(), count()
    threading.Thread(target=asyncio.run, args=[relay(port, minio.address)], daemon=True).start()
    runs = campaign(work / "runs", codes() / "example", 200)

    def build(address: str) -> Cost:
        os.environ.update(minio.env, AWS_ENDPOINT_URL=f"http://{address}")
        return measure(command("dataset", runs, "--out", f"s3://lab/{next(numbers)}"))

    near, far = in_turns(lambda: build(minio.address), lambda: build(f"127.0.0.1:{port}"))
    header("Work", "Seconds", "Peak MB", "")
    show("200 runs to MinIO on the same cores", near)
    show("The same with 30 ms of latency", far, f"{far.seconds / near.seconds:.2f}× the time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        server = Minio(Path(folder) / "minio")
        server.start()
        try:
            main(Path(folder), server)
        finally:
            server.kill()
