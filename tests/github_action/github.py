"""Stand-ins for GitHub: its API for comments, on loopback, and its way of running a composite action's step."""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import yaml

from tests.support import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
TOKEN, BOT = "secret-token", {"login": "github-actions[bot]", "type": "Bot"}
_COMMENTS = "/repos/owner/models/issues/7/comments"
_PAGE = 2
_LONGEST_BODY = 65_536


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _answer(self, status, document, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def _serve(self):
        api, url = self.server, urlsplit(self.path)
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self._answer(401, {})
        if url.path == "/user":
            return self._answer(403 if api.user is BOT else 200, api.user)
        if (self.command, url.path) == ("GET", _COMMENTS):
            start = int(parse_qs(url.query).get("start", [0])[0])
            more = {"Link": f'<{api.url}{_COMMENTS}?start={start + _PAGE}>; rel="next"'}
            return self._answer(200, api.comments[start:][:_PAGE], **(more if api.comments[start + _PAGE :] else {}))
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        if api.is_read_only or len(body) > _LONGEST_BODY:
            return self._answer(403 if api.is_read_only else 422, {})
        if (self.command, url.path) == ("POST", _COMMENTS):
            api.add(api.user, body)
            return self._answer(201, {})
        if self.command == "PATCH" and (found := re.fullmatch(r"/repos/owner/models/issues/comments/(\d+)", url.path)):
            api.comments[int(found[1])]["body"] = body
            return self._answer(200, {})
        return self._answer(404, {})

    do_GET = do_POST = do_PATCH = _serve


class Api(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments, self.user, self.is_read_only = [], BOT, False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, user, body):
        self.comments.append({"id": len(self.comments), "user": user, "body": body})


def run_gate_step(checkout, temporary, environment, api, event, inputs):
    """As action.yml has it. This Python stands in for the one that its first step installs."""
    python = temporary / "tflite-harness-python/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    (temporary / "event.json").write_text(json.dumps(event))
    (step,) = (step for step in ACTION["runs"]["steps"] if step.get("id") == "gate")
    values = {name: entry.get("default", "") for name, entry in ACTION["inputs"].items()} | {"token": TOKEN} | inputs
    variables = {
        **{name: value for name, value in environment.items() if not name.lower().endswith("_proxy")},
        **{name: values[re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", text)[1]] for name, text in step["env"].items()},
        "RUNNER_TEMP": str(temporary),
        "GITHUB_EVENT_PATH": str(temporary / "event.json"),
        "GITHUB_OUTPUT": str(temporary / "output"),
        "GITHUB_STEP_SUMMARY": str(temporary / "summary"),
        "GITHUB_API_URL": api.url,
        "GITHUB_SERVER_URL": api.url,
        "GITHUB_REPOSITORY": "owner/models",
        "GITHUB_RUN_ID": "1",
    }
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    done = subprocess.run(
        command, cwd=checkout, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert "Traceback" not in done.stdout, done.stdout
    done.summary = (temporary / "summary").read_text()
    done.outputs = dict(line.split("=", 1) for line in (temporary / "output").read_text().splitlines())
    return done
