"""Enough of Lambda's Runtime API to run a built function under AWS's own runtime client."""

import json
import subprocess
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from threading import Thread

from tests.stack.support import ROOT

PYTHON = ROOT / ".tools/lambda/bin/python"
RUNTIME_CLIENT = ROOT / ".tools/ric"
PATIENCE_SECONDS = 60


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if (invocation := self.server.invocations.get()) is None:
            return
        event, context = invocation
        deadline = int(time.time() * 1000) + context.get_remaining_time_in_millis()
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": context.aws_request_id,
            "Lambda-Runtime-Deadline-Ms": deadline,
            "Lambda-Runtime-Invoked-Function-Arn": context.invoked_function_arn,
        }
        self._answer(200, headers, json.dumps(event).encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(202, {}, b"{}")
        self.server.results.put((self.path.rpartition("/")[2], body))

    def _answer(self, status, headers, body):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def running(code, handler, environ, log):
    """Yields a function that takes an event and a context, and has the built code handle them."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.invocations, server.results = Queue(), Queue()
    Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def invoke(event, context):
        server.invocations.put((event, context))
        kind, body = server.results.get(timeout=PATIENCE_SECONDS)
        assert kind == "response", body
        return body

    environ = environ | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{server.server_port}",
        "PYTHONPATH": str(RUNTIME_CLIENT),
    }
    # -S hides every installed package, so an import is met by the artifact or not at all.
    command = [PYTHON, "-S", "-B", "-m", "awslambdaric", handler]
    with (
        server,
        log.open("w") as output,
        subprocess.Popen(command, cwd=code, env=environ, stdout=output) as process,
    ):
        try:
            yield invoke
        finally:
            process.kill()
            server.invocations.put(None)
            server.shutdown()
