"""Enough of the Hub's protocol, on loopback, for the real client to push and load models."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class _Handler(BaseHTTPRequestHandler):
    def reply(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def sha(self, repo):
        return hashlib.sha1(repr(sorted(self.server.repos[repo].items())).encode()).hexdigest()

    def do_POST(self):
        path, body = urlsplit(self.path).path, self.rfile.read(int(self.headers["Content-Length"]))
        address = f"http://{self.headers['Host']}"
        if path == "/api/repos/create":
            repo = "{organization}/{name}".format(**json.loads(body))
            self.server.repos.setdefault(repo, {})
            self.reply({"url": f"{address}/{repo}"})
        elif "/preupload/" in path:
            plan = {"uploadMode": "regular", "shouldIgnore": False}
            self.reply({"files": [{"path": file["path"], **plan} for file in json.loads(body)["files"]]})
        elif match := re.fullmatch(r"/api/models/(.+)/commit/main", path):
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    self.server.repos[match[1]][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            sha = self.sha(match[1])
            self.reply({"commitUrl": f"{address}/{match[1]}/commit/{sha}", "commitOid": sha})
        else:
            self.reply({})

    def do_GET(self):
        match = re.fullmatch(r"(/api/models)?/([^/]+/[^/]+)(.*)", unquote(urlsplit(self.path).path))
        if not match or match[2] not in self.server.repos:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        is_api, repo, rest = match.groups()
        files, sha = self.server.repos[repo], self.sha(repo)
        name = rest.split("/", 3)[3] if rest.count("/") > 2 else ""
        if is_api and rest.startswith("/tree/"):
            entries = [{"type": "file", "path": each, "size": len(files[each]), "oid": sha} for each in files]
            return self.reply([entry for entry in entries if entry["path"].startswith(name)])
        if is_api:
            return self.reply({"id": repo, "sha": sha, "siblings": [{"rfilename": each} for each in files]})
        if name not in files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)
        return self.reply(files[name], ETag=hashlib.sha1(files[name]).hexdigest(), X_Repo_Commit=sha)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def running_hub():
    """The stand-in's address, and its repositories as {id: {file name: bytes}}."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.repos = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.repos
        finally:
            server.shutdown()
