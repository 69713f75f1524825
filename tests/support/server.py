"""A loopback file server with ranges, simple indexes and hooks for injecting faults."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", headers=None, cut=None):
        """`cut` closes the connection after that many bytes of the body."""
        body = json.dumps(body) if isinstance(body, dict | list) else body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.server.sent.append((self.name, len(body[:cut])))
            self.wfile.write(body[:cut])
        self.close_connection = cut is not None
        return True

    def file(self, data, headers=None, cut=None):
        if not self.range:
            return self.reply(200, data, headers, cut)
        first, last = self.range[0], min(self.range[1], len(data) - 1)
        return self.reply(
            206,
            data[first : last + 1],
            {"Content-Range": f"bytes {first}-{last}/{len(data)}", **(headers or {})},
            cut,
        )

    def serve(self):
        self.name = unquote(self.path.split("?")[0])
        match = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        self.range = match and (int(match[1]), int(match[2]))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, dict(self.headers)))
        try:
            if any(hook(self) for hook in self.server.hooks):
                return
            if self.name in self.server.files:
                self.file(self.server.files[self.name])
            elif self.name in self.server.pages:
                self.page(self.server.pages[self.name])
            else:
                self.reply(403 if self.name.startswith("/whl/") else 404)
        except ConnectionError:
            self.close_connection = True

    def page(self, entries):
        if self.server.json and not self.name.startswith("/whl/"):
            return self.reply(
                200,
                {"meta": {"api-version": "1.0"}, "files": entries[::-1]},
                {"Content-Type": "application/vnd.pypi.simple.v1+json"},
            )
        links = ""
        for entry in entries:
            fragment = "#sha256=" + entry["hashes"]["sha256"] if entry["hashes"] else ""
            yanked = f' data-yanked="{entry["yanked"]}"' if entry.get("yanked") else ""
            links += f'<a href="{entry["url"]}{fragment}"{yanked}>{entry["filename"]}</a><br>\n'
        return self.reply(
            200, f"<!DOCTYPE html><html><body>{links}</body></html>", {"Content-Type": "text/html"}
        )

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, json=True):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.json, self.files, self.pages, self.hooks, self.requests, self.sent = (
            json,
            {},
            {},
            [],
            [],
            [],
        )
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        pass

    def put(self, wheel, folder="files"):
        self.files[f"/{folder}/{wheel.file}"] = wheel.data
        return f"{self.url}/{quote(folder)}/{quote(wheel.file)}"

    def publish(self, *wheels, index="simple", hashed=True, **fields):
        for wheel in wheels:
            url = self.put(wheel, f"{index}-files")
            entry = {
                "filename": wheel.file,
                "url": url,
                "size": len(wheel.data),
                "hashes": {"sha256": wheel.sha256} if hashed else {},
            }
            self.pages.setdefault(f"/{index}/{wheel.name}/", []).append(entry | fields)

    def bytes_sent(self, wheel):
        return sum(size for name, size in self.sent if name.endswith("/" + wheel.file))
