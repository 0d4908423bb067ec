"""An ASGI application for Hypercorn, and stock clients of it: `web.py NAME URL`. Each prints what it saw."""

import sys
from concurrent.futures import ThreadPoolExecutor

applied = []


async def app(scope, receive, send):
    if scope["type"] == "websocket":
        await receive()
        await send({"type": "websocket.accept"})
        while text := (await receive()).get("text"):
            applied.append(text[:9])
            await send({"type": "websocket.send", "text": text.upper()})
    elif scope["type"] == "http":
        body, more = bytearray(), True
        if scope["method"] != "GET":
            applied.append(scope["path"])  # before it has read the body
        while more:
            part = await receive()
            body += part.get("body", b"")
            more = part.get("more_body")
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": bytes(body) or " ".join(applied).encode()})


def post(url, *paths, size=2):
    import httpx

    def one(path):
        try:
            reply = http.post(url + path, content=b"x" * size)
        except httpx.TransportError:
            return "lost"
        return f"{reply.http_version} {reply.status_code} {len(reply.content)}"

    with httpx.Client(http1=False, http2=True) as http, ThreadPoolExecutor() as threads:
        print(*threads.map(one, paths))


def post_large(url, *paths):
    post(url, *paths, size=300_000)


def chat(url, *texts):
    """This client compresses its messages, each with what it learnt from the one before."""
    from websockets import ConnectionClosed
    from websockets.sync.client import connect

    with connect(url.replace("http", "ws") + "/chat") as socket:
        try:
            socket.ping().wait(10)
            for text in texts:
                socket.send([text, text])
                print(socket.recv(10))
        except ConnectionClosed:
            print("lost")


def chat_plainly(url):
    from websocket import create_connection

    socket = create_connection(url.replace("http", "ws") + "/chat")
    socket.send("x" * 70_000)
    print(len(socket.recv()))
    socket.close()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
