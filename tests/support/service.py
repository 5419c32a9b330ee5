"""A real `airfoil-rl ... --web` process on an emulated rig, and clients of its API."""

import json
import socket
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import psutil
from support.command import PATIENCE_S
from support.live_run import live_run

from airfoil_rl.storage.run_folder import RunFolder


class Api:
    def __init__(self, url):
        self.url = url
        self.port = urlsplit(url).port

    def call(self, method, path, body=None, **headers):
        """The status code and the body, parsed if it is JSON."""
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json"} | headers
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        try:
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            is_json = reply.getheader("Content-Type") == "application/json"
            return reply.status, json.load(reply) if is_json else reply.read().decode()
        finally:
            connection.close()

    def post(self, verb, body=None, **headers):
        return self.call("POST", f"/api/{verb}", body, **headers)

    def status(self):
        """Empty while the server does not answer."""
        with suppress(ConnectionError):
            code, body = self.call("GET", "/api/status")
            if code == 200:
                return body
        return {}

    def deaf_client(self):
        """A connection that asks for more than any buffer holds, and reads none of it."""
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        client.connect(("127.0.0.1", self.port))
        client.sendall(b"GET /api/live HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000)
        return client


@contextmanager
def served_run(rig, *words, **options):
    """As `live_run`, with the page on a free port and a client for it as `api`."""
    with live_run(rig, *words, "--web", "--port", 0, **options) as run:
        line = next(line for line in run.process.stdout if "http://" in line)
        run.api = Api(line.split()[-1])
        yield run


def web_server(run):
    run.find_children()
    for child in run.children:
        with suppress(psutil.Error):
            if child.cmdline()[-1:] == ["airfoil_rl.web.server"]:
                return child
    raise LookupError("the run has no web server")


def logged(folder):
    """A run's episodes, and their active rows end to end."""
    episodes = list(RunFolder(folder).episodes())
    return episodes, np.concatenate([episode.active for episode in episodes])
