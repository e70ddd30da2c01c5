"""An inference server that answers only with results on which two halves of the GPU have agreed.

    twofold run -- python serve.py                        # asks itself, and compares the answers with the CPU's
    twofold run --fault launch=7,bit=30 -- python serve.py     # the same with a bit flipped on the way
    twofold run -- python serve.py --port 8000            # serves: curl -d '[1, 2, 3]' localhost:8000
"""

import argparse
import json
import sys
import threading
import urllib.error
import urllib.request
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
import twofold
from model import VOCABULARY, build_model

MOST_TOKENS = 512
MOST_BYTES = 16 * MOST_TOKENS
TEST_REQUESTS = 20


class Server(HTTPServer):
    def __init__(self, port: int, device: str) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.device = device
        self.on_host = build_model().eval()
        self.on_device = build_model().eval().to(device)
        self.requests = 0

    @torch.no_grad()
    def scores(self, tokens: list[int]) -> list[float]:
        """Pure, and its result is in the host's memory, so it can be checked and called again."""
        scores: list[float] = self.on_device(torch.tensor([tokens], device=self.device))[0, -1].tolist()
        return scores

    def restore_weights(self) -> None:
        self.on_device.load_state_dict(self.on_host.state_dict())

    def answer(self, tokens: list[int]) -> list[float]:
        self.requests += 1
        twofold.set_step(self.requests)
        return twofold.call_checked(lambda: self.scores(tokens), restore=self.restore_weights)


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        try:
            tokens = self.read_tokens()
        except ValueError as error:
            return self.reply(HTTPStatus.BAD_REQUEST, {"error": str(error)})
        try:
            self.reply(HTTPStatus.OK, {"scores": self.server.answer(tokens)})
        except twofold.Error as error:
            self.reply(HTTPStatus.SERVICE_UNAVAILABLE, {"error": str(error)})

    def read_tokens(self) -> list[int]:
        size = int(self.headers.get("Content-Length", 0))
        tokens = json.loads(self.rfile.read(size)) if 0 < size <= MOST_BYTES else None
        if not isinstance(tokens, list) or not 0 < len(tokens) <= MOST_TOKENS:
            raise ValueError(f"send a JSON list of 1 to {MOST_TOKENS} tokens")
        if not all(type(token) is int and 0 <= token < VOCABULARY for token in tokens):
            raise ValueError(f"a token is a whole number from 0 to {VOCABULARY - 1}")
        return tokens

    def reply(self, status: HTTPStatus, body: dict[str, object]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        if code != HTTPStatus.OK:
            super().log_request(code, size)


def ask_and_compare(server: Server) -> None:
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(TEST_REQUESTS):
        tokens = torch.randint(VOCABULARY, (1, 32))
        try:
            with client.open(f"http://127.0.0.1:{server.server_port}", json.dumps(tokens[0].tolist()).encode()) as reply:
                scores = torch.tensor(json.load(reply)["scores"])
        except urllib.error.HTTPError as refusal:
            sys.exit(f"the server refused to answer: {json.load(refusal)['error']}")
        with torch.no_grad():
            torch.testing.assert_close(scores, server.on_host(tokens)[0, -1], atol=1e-3, rtol=1e-3)
    print(f"all {TEST_REQUESTS} answers were right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, help="serve on this port of the loopback address until interrupted")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()

    server = Server(arguments.port or 0, arguments.device)
    twofold.on_fault(lambda fault: print(f"fault in request {fault.step}", flush=True))
    if arguments.port:
        server.serve_forever()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        ask_and_compare(server)
    finally:
        server.shutdown()


if __name__ == "__main__":
    main()
