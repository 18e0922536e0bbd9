"""An OTLP receiver that decodes with OpenTelemetry's own protobuf classes."""

import gzip
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import CACHE

sys.path.append(str(CACHE / "opentelemetry-proto-1.39.1"))
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

REQUESTS = {"/v1/metrics": ExportMetricsServiceRequest, "/v1/traces": ExportTraceServiceRequest}


def attributes(item):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in item.attributes}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        collector = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = REQUESTS[self.path].FromString(
            gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        )
        size = request.ByteSize()
        request.DiscardUnknownFields()
        assert (request.ByteSize(), self.headers["Content-Type"]) == (size, "application/x-protobuf")
        collector.arrivals.append((time.monotonic(), self.path, self.headers))
        collector.is_awake.wait()
        status, headers = collector.refusals.pop(0) if collector.refusals else (200, {})
        if status == 200:
            collector.taken[self.path].append(request)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": "0"}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class Collector(ThreadingHTTPServer):
    """Refuses connections until `open`."""

    def __init__(self, sandbox):
        super().__init__(("127.0.0.1", 4318), Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = sandbox.socket()
        self.taken = {path: [] for path in REQUESTS}
        self.arrivals = []
        self.refusals = []
        self.is_awake = threading.Event()
        self.is_awake.set()
        self.thread = threading.Thread(target=self.serve_forever, args=[0.05], daemon=True)

    def open(self, tls=None):
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.socket.bind(self.server_address)
        self.socket.listen()
        self.thread.start()
        return self

    def server_close(self):
        # The thread would spin on the closed socket.
        if self.thread.is_alive():
            self.shutdown()
        super().server_close()

    @property
    def spans(self):
        return [
            span
            for request in self.taken["/v1/traces"]
            for span in request.resource_spans[0].scope_spans[0].spans
        ]

    @property
    def metrics(self):
        """The latest, by name."""
        return {
            each.name: each
            for each in self.taken["/v1/metrics"][-1].resource_metrics[0].scope_metrics[0].metrics
        }
