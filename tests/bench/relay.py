"""The service under `checks`: `GET /step/TOKEN` gives the next token. It does little, so the client shows."""

import asyncio
import sys
import zlib


def after(token):
    return f"t{zlib.crc32(token.encode()):08x}"


class Relay(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        *requests, self.received = (self.received + data).split(b"\r\n\r\n")
        for request in requests:
            token = request.split(b" ", 2)[1].rpartition(b"/")[2].decode()
            body = f'{{"ok": true, "next": "{after(token)}"}}'
            head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            self.transport.write(f"{head}\r\n\r\n{body}".encode())


async def main():
    server = await asyncio.get_running_loop().create_server(Relay, "127.0.0.1", int(sys.argv[1]))
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
