"""A mutating admission webhook. It removes annotations under `cyberguard.lab/`, and rewrites one image."""

import base64
import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_MOVED = "payments:moved"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        annotations = request["object"]["metadata"].get("annotations", {})
        kept = {key: value for key, value in annotations.items() if not key.startswith("cyberguard.lab/")}
        patch = [{"op": "add", "path": "/metadata/annotations", "value": kept}]
        if (image := request["object"]["spec"]["template"]["spec"]["containers"][0]["image"]) == _MOVED:
            path = "/spec/template/spec/containers/0/image"
            patch.append({"op": "replace", "path": path, "value": f"mirror/{image}"})
        review["response"] = {
            "uid": request["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


def main() -> None:
    port, certificate, key = sys.argv[1:]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()
