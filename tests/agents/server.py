"""An HTTP server on loopback that counts every connection and request."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class CountingServer(ThreadingHTTPServer):
    def __init__(self, handler, port=0):
        super().__init__(("127.0.0.1", port), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.connections = 0
        self.requests = []
        self.received = []
        """The same requests whole: each one's first line, its headers and its body."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def process_request(self, request, client_address):
        self.connections += 1
        super().process_request(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def parse_request(self):
        line = self.raw_requestline.decode("latin-1").strip()
        self.server.requests.append(line)
        if is_valid := super().parse_request():
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.server.received.append((line, self.headers.items(), self.body))
        return is_valid

    def send(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
