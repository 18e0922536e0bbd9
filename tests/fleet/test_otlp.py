"""Metrics and spans over OTLP, to a collector that works and to one that does not."""

import math
import ssl
import subprocess
import time

import pytest

from collector import Collector, attributes
from harness import wait_until

URL = "http://127.0.0.1:4318"
RUN = "run m plain 20 4 16 1"
SPANS_ONLY = {"METRICS_EXPORTER": "none", "BSP_SCHEDULE_DELAY": 50, "TRACES_SAMPLER": "always_on"}


def otel(**variables):
    return ["env", *(f"OTEL_{name}={value}" for name, value in variables.items())]


@pytest.fixture
def collector(sandbox):
    with Collector(sandbox) as made:
        yield made
        made.is_awake.set()


def test_the_histogram_and_the_spans_match_the_calls(sandbox, start_ort, collector):
    collector.open()
    driver = start_ort()
    variables = otel(
        EXPORTER_OTLP_ENDPOINT=URL,
        EXPORTER_OTLP_HEADERS="authorization=Bearer%20abc, x-team=ml",
        EXPORTER_OTLP_COMPRESSION="gzip",
        TRACES_SAMPLER="always_on",
        SERVICE_NAME="tracer",
        RESOURCE_ATTRIBUTES="region=north",
    )
    tracer = sandbox.trace("-a", "--events", "--host", "node-1", prefix=variables)
    began = time.time_ns()
    driver.ask("run m plain 600 4 16 1")
    driver.ask("run m plain 3 4 5 1")
    tracer.stop()
    durations = [call["duration_ns"] for call in tracer.calls if call["outcome"] == "ok"]

    metrics = collector.metrics
    assert [
        metrics[f"infertrace.{name}"].sum.data_points[0].as_double
        for name in ("inferences", "inference.errors")
    ] == [603, 3]
    (point,) = metrics["infertrace.inference.duration"].exponential_histogram.data_points
    assert (point.count, point.sum, point.max) == (
        600,
        pytest.approx(sum(durations) / 1e9),
        max(durations) / 1e9,
    )
    indices = [
        math.ceil(math.log2(each / 1e9) * 2**point.scale) - 1 - point.positive.offset for each in durations
    ]
    assert list(point.positive.bucket_counts) == [indices.count(index) for index in range(max(indices) + 1)]
    assert attributes(point).items() >= {"runtime": "onnxruntime", "model": "small.onnx"}.items()
    resource = attributes(collector.taken["/v1/metrics"][-1].resource_metrics[0].resource)
    assert resource.items() >= {"service.name": "tracer", "host.name": "node-1", "region": "north"}.items()

    spans = collector.spans
    assert [
        span.end_time_unix_nano - span.start_time_unix_nano for span in spans if span.status.code == 0
    ] == durations
    assert (len({span.trace_id for span in spans}), len(spans[0].trace_id), len(spans[0].span_id)) == (
        603,
        16,
        8,
    )
    assert began < spans[0].start_time_unix_nano < time.time_ns()
    assert attributes(spans[0]).items() >= {"infertrace.batch": 4, "process.pid": driver.inner_pid}.items()
    assert {(headers["authorization"], headers["x-team"]) for _, _, headers in collector.arrivals} == {
        ("Bearer abc", "ml")
    }


def test_only_slow_inferences_become_spans_and_the_agent_prints_none(
    sandbox, start_ort, collector, onnx_models
):
    collector.open()
    driver = start_ort()
    tracer = sandbox.serve("--otlp", URL, "--min-latency", "20ms")
    driver.ask("load large file", onnx_models / "large.onnx")
    driver.ask("run large plain 3 20000 256 1")
    driver.ask(RUN)
    tracer.stop()
    assert min(span.end_time_unix_nano - span.start_time_unix_nano for span in collector.spans) >= 20e6
    assert ([span.name for span in collector.spans].count("inference large.onnx"), tracer.calls) == (3, [])


@pytest.mark.parametrize("is_trusted", [True, False])
def test_tls_needs_a_trusted_certificate_and_sends_the_clients(
    sandbox, start_ort, collector, tmp_path, is_trusted
):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext "
        "subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    collector.open(tls)
    driver = start_ort()
    variables = otel(
        EXPORTER_OTLP_CERTIFICATE=certificate if is_trusted else "",
        EXPORTER_OTLP_CLIENT_CERTIFICATE=certificate,
        EXPORTER_OTLP_CLIENT_KEY=key,
    )
    tracer = sandbox.serve("--otlp", "https://127.0.0.1:4318", prefix=variables)
    driver.ask(RUN)
    tracer.stop()
    assert (bool(collector.arrivals), "certificate" in tracer.stderr) == (is_trusted, not is_trusted), (
        tracer.stderr
    )


def test_a_busy_collector_is_tried_again_when_it_says_and_a_bad_request_is_not(sandbox, start_ort, collector):
    collector.refusals = [(429, {"Retry-After": "2"}), (503, {})]
    collector.open()
    driver = start_ort()
    sandbox.serve("--otlp", URL, prefix=otel(**SPANS_ONLY))
    driver.ask(RUN)
    assert (
        sandbox.await_metric("otlp_spans_sent_total", 20).total("faults_total", kind="otlp_request_failed")
        == 2
    )
    first, second, third = (at for at, _, _ in collector.arrivals[:3])
    assert (second - first >= 2, third - second >= 0.7) == (True, True)
    collector.refusals = [(400, {})]
    driver.ask("run m plain 1 4 16 1")
    sandbox.await_metric("otlp_spans_dropped_total", 1)
    assert len(collector.spans) == 20


@pytest.mark.parametrize("trouble", ["down", "slow"])
def test_the_queue_is_bounded_while_the_collector_is_away_and_tracing_goes_on(
    sandbox, start_ort, collector, trouble
):
    if trouble == "slow":
        collector.open().is_awake.clear()
    driver = start_ort()
    tracer = sandbox.serve(
        "--otlp", URL, prefix=otel(**SPANS_ONLY, BSP_MAX_QUEUE_SIZE=50, EXPORTER_OTLP_TIMEOUT=300)
    )
    driver.ask("run m plain 1000 4 16 1")
    wait_until(lambda: "the trace goes on" in tracer.stderr)
    assert sandbox.await_metric("inferences_total", 1000).total("otlp_spans_dropped_total") >= 900
    collector.open() if trouble == "down" else collector.is_awake.set()
    wait_until(
        lambda: (
            (now := sandbox.metrics()).total("otlp_spans_sent_total") + now.total("otlp_spans_dropped_total")
            == 1000
        )
    )
    assert len(collector.spans) >= 50


def test_a_collector_that_never_answers_does_not_hold_up_the_end(sandbox, start_ort, collector):
    collector.open().is_awake.clear()
    driver = start_ort()
    tracer = sandbox.serve("--otlp", URL, "--sample", "1", prefix=otel(EXPORTER_OTLP_TIMEOUT=600_000))
    driver.ask(RUN)
    assert tracer.stop().model("small.onnx")["inferences"] == 20
    assert "20 spans could not be exported" in tracer.stderr
