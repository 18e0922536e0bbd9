"""The agent: its metrics, its options, its clients, and how it shares the host with other sessions."""

import contextlib
import json
import re
import signal
import subprocess
import urllib.parse

import pytest

from harness import CACHE, Child, json_lines, wait_until
from sandbox import DEPLOY, PORT, Sandbox
from scripts import AGENT, MS, PLAYER, Script, gpu_command

PROMETHEUS = CACHE / "prometheus" / "usr" / "bin"
RUN = "run m plain 20 4 16 1"


def promtool(*arguments, **options):
    result = subprocess.run(
        [PROMETHEUS / "promtool", *arguments], text=True, capture_output=True, check=False, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr


def play_gpu_inference(place, tmp_path):
    """Starts a process with a copy of the agent, and returns it with the command that runs an inference."""
    script = Script()
    script.add(0, "begin", name="net")
    script.kernel(0, MS, 2 * MS)
    script.add(5 * MS, "end")
    (tmp_path / "gpu").mkdir()
    *environment, program, library = gpu_command(agent=AGENT)
    place.shell(f"cp {program} {tmp_path}/gpu/copy; mount --bind {tmp_path}/gpu/copy {program}")
    driver = place.start(*environment, program, library)
    driver.ask("init")
    return driver, script.save(tmp_path)


def test_the_metrics_equal_the_programs_own_counts(sandbox, start_ort):
    start_ort()
    sandbox.serve()
    driver = start_ort()
    good, bad = driver.ask(RUN), driver.ask("run m plain 3 4 5 1")
    metrics = sandbox.await_metric("inferences_total", 23)
    totals = [
        metrics.total(name)
        for name in (
            "inference_errors_total",
            "inference_items_total",
            "inference_duration_seconds_count",
            "model_loads_total",
        )
    ]
    assert totals == [bad["errors"], good["items"], 20, 1]
    assert 0 < metrics.total("inference_duration_seconds_sum") < good["sum_ns"] / 1e9
    assert "pid=" not in metrics.text
    assert (
        min(metrics.total(name) for name in ("probes", "tracer_cpu_seconds_total", "tracer_memory_bytes")) > 0
    )
    wait_until(lambda: sandbox.metrics().total("probe_hits_total") >= 2 * 23)
    assert [sandbox.get(path)[0] for path in ("/healthz", "/other")] == [200, 404]


def test_by_default_only_this_host_can_connect(sandbox):
    sandbox.serve()
    assert sandbox.shell("ss -Hltn").split()[3] == f"127.0.0.1:{PORT}"


def test_label_sets_are_escaped_capped_and_expire(sandbox, start_ort, onnx_models, tmp_path):
    driver = start_ort()
    sandbox.serve("--max-series", "2", "--expire", "3s")
    for name in ['a"\\é', "b", "c", "d"]:
        (tmp_path / f"{name}.onnx").write_bytes((onnx_models / "small.onnx").read_bytes())
        driver.ask("load m file", tmp_path / f"{name}.onnx")
        driver.ask(RUN)
    metrics = sandbox.await_metric("inferences_total", 80)
    promtool("check", "metrics", input=metrics.text)
    assert {labels["model"]: value for labels, value in metrics.of("inferences_total")} == {
        'a\\"\\\\é.onnx': 20,
        "b.onnx": 20,
        "(other)": 40,
    }
    assert metrics.total("label_set_overflows_total") > 0
    sandbox.await_metric("label_sets", 0)
    driver.ask(RUN)
    sandbox.await_metric("inferences_total", 20, model="d.onnx")


def test_clients_that_stall_or_send_rubbish_are_counted_and_hold_up_nobody(sandbox, start_ort):
    driver = start_ort()
    sandbox.serve()
    with contextlib.ExitStack() as stalled:
        for _ in range(10):
            stalled.enter_context(sandbox.connect()).sendall(b"GET /metr")
        for rubbish in (
            b"\x00\xff\r\n\r\n",
            b"POST /metrics HTTP/1.1\r\nHost: a\r\n\r\n",
            b"GET /metrics HTTP/1.1\r\n" + b"A: b\r\n" * 100_000,
        ):
            with sandbox.connect() as client, contextlib.suppress(ConnectionError):
                client.sendall(rubbish)
                client.recv(100)
        driver.ask(RUN)
        sandbox.await_metric("inferences_total", 20)
        sandbox.await_metric("faults_total", 13, kind="scrape_failed")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_agent_yields_to_a_session_and_resumes_when_it_ends_or_dies(sandbox, start_ort, ending):
    driver = start_ort()
    agent = sandbox.serve()
    driver.ask(RUN)
    session = sandbox.trace("-p", driver.inner_pid)
    metrics = sandbox.metrics()
    assert (metrics.total("paused"), sandbox.get("/healthz")[0]) == (1, 200)
    sandbox.await_metric("probes", 0)
    driver.ask("run m plain 5 4 16 1")
    meanwhile = start_ort()
    assert session.summary().model("small.onnx")["inferences"] == 5
    assert sandbox.run("-p", driver.inner_pid).returncode == 75
    session.send_signal(ending)
    sandbox.await_metric("paused", 0)
    driver.ask(RUN)
    meanwhile.ask(RUN)
    sandbox.await_metric("inferences_total", 60, model="small.onnx")
    assert sandbox.run("-p", driver.inner_pid, "-d", "10ms").returncode == 0
    summary = agent.stop()
    assert summary["observed_ns"] < summary["elapsed_ns"]


def test_an_agent_that_does_not_yield_points_to_summary_which_takes_a_pid(sandbox, start_ort):
    first, second = start_ort(), start_ort()
    sandbox.serve("--no-yield")
    first.ask(RUN)
    second.ask("run m plain 5 4 16 1")
    refused = sandbox.run("-p", first.inner_pid)
    assert (refused.returncode, "infertrace summary -p PID" in refused.stderr) == (75, True)
    (summary,) = json_lines(
        sandbox.run("summary", "-f", "json", "--by", "model", "-p", second.inner_pid).stdout
    )
    assert [row["inferences"] for row in summary["models"]] == [5]


def test_an_agent_does_not_yield_to_another(sandbox):
    sandbox.serve()
    assert sandbox.run("serve", "--listen", ":0").returncode == 75


def test_gpu_figures_are_exported_also_after_a_pause(sandbox, tmp_path, libcuda):
    driver, inference = play_gpu_inference(sandbox, tmp_path)
    sandbox.serve("--gpu", *PLAYER)
    driver.ask(inference)
    metrics = sandbox.await_metric("gpu_kernels_total", 1, model="net")
    assert (
        metrics.total("gpu_busy_seconds_total")
        == metrics.total("gpu_device_busy_seconds_total", device="0")
        == 0.002
    )
    session = sandbox.trace("--gpu", *PLAYER, "-p", driver.inner_pid)
    driver.ask(inference)
    assert session.stop().model("net")["gpu"]["kernels"] == 1
    sandbox.await_metric("paused", 0)
    driver.ask(inference)
    promtool("check", "metrics", input=sandbox.await_metric("gpu_kernels_total", 2).text)


def test_options_come_from_a_file_as_people_save_it_and_the_command_line_outranks_it(
    sandbox, start_ort, tmp_path
):
    driver = start_ort()
    config = tmp_path / "serve.toml"
    config.write_bytes(
        b'\xef\xbb\xbfhost = "from-file"  \r\nby = "host"\r\nno-yield = true\r\nruntime = '
        b'["onnxruntime", "litert"]\r\nmax-series = 5\r\ngpu = false'
    )
    sandbox.serve("--config", config, "--by", "process")
    driver.ask(RUN)
    sandbox.await_metric("inferences_total", 20, host="from-file", pid=str(driver.inner_pid))
    assert sandbox.run("-a").returncode == 75


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nlisen = 1", ":2: 'lisen' is no option"),
        ("listen = 1.2.3", ":1: "),
        ("no-yield = 'yes'", ":1: 'no-yield' must be true or false"),
        ("otlp = true", ":1: 'otlp' needs a value"),
        ("[serve]", ":1: 'serve' must be"),
    ],
)
def test_a_wrong_file_of_options_is_named_with_its_line(sandbox, tmp_path, text, message):
    (tmp_path / "serve.toml").write_text(text)
    result = sandbox.run("serve", "--config", tmp_path / "serve.toml")
    assert (result.returncode, f"serve.toml{message}" in result.stderr) == (2, True), result.stderr


def test_prometheus_adds_up_two_agents_and_answers_every_query_of_the_dashboard(
    own, sandbox, start_ort, onnx_models, tmp_path, libcuda
):
    nodes = [Sandbox(own, tmp_path / f"lock-{number}") for number in range(2)]
    gpu_user, gpu_inference = play_gpu_inference(nodes[0], tmp_path)
    drivers, agents = [], []
    for number, node in enumerate(nodes):
        subprocess.run(
            f"ip link add to{number} netns {sandbox.pid} type veth peer name up netns {node.pid}".split(),
            check=True,
        )
        sandbox.shell(f"ip address add 10.0.{number}.1/24 dev to{number}; ip link set to{number} up")
        node.shell(f"ip address add 10.0.{number}.2/24 dev up; ip link set dev up up")
        drivers.append(start_ort(place=node))
        agents.append(
            node.serve(
                "--config",
                DEPLOY / "serve.toml",
                "--listen",
                f"10.0.{number}.2:{PORT}",
                "--host",
                f"node-{number}",
                "--events",
                "--gpu",
                *PLAYER,
            )
        )
        drivers[-1].ask("load large file", onnx_models / "large.onnx")
    scraping = {
        "job_name": "infertrace",
        "static_configs": [{"targets": [f"10.0.{number}.2:{PORT}" for number in range(2)]}],
    }
    (tmp_path / "config").write_text(
        json.dumps(
            {
                "global": {"scrape_interval": "200ms"},
                "rule_files": [str(DEPLOY / "alerts.yaml")],
                "scrape_configs": [scraping],
            }
        )
    )
    own(
        Child(
            [
                *sandbox.prefix,
                PROMETHEUS / "prometheus",
                f"--config.file={tmp_path}/config",
                f"--storage.tsdb.path={tmp_path}/data",
                "--web.listen-address=127.0.0.1:9090",
            ]
        )
    )

    def query(text):
        with contextlib.suppress(ConnectionError):
            status, body = sandbox.get("/api/v1/query?query=" + urllib.parse.quote(text), 9090)
            assert status in (200, 503), body
            return [each["value"][1] for each in json.loads(body)["data"]["result"]] if status == 200 else []
        return []

    wait_until(lambda: query("count(infertrace_paused)") == ["2"])
    # One node has most of the calls, and the other the slow ones.
    drivers[0].ask("run large plain 970 1 256 1")
    drivers[1].ask("run large plain 30 2000 256 1")
    gpu_user.ask(gpu_inference)
    wait_until(lambda: query('sum(infertrace_inferences_total{model="large.onnx"})') == ["1000"])
    for agent in agents:
        agent.summary()
    durations = sorted(
        call["duration_ns"]
        for agent in agents
        for call in agent.calls
        if call.get("kind") == "inference" and call["model"] == "large.onnx"
    )
    bounds = sorted(
        round(tenths * 10**power) for power in range(3, 11) for tenths in (10, 15, 20, 30, 50, 70)
    )
    below, above = (
        max(each for each in bounds if each < durations[989]),
        min(each for each in bounds if each >= durations[989]),
    )
    (p99,) = query(
        "histogram_quantile(0.99, sum by (le) "
        '(infertrace_inference_duration_seconds_bucket{model="large.onnx"}))'
    )
    assert below < float(p99) * 1e9 <= above + 1

    for panel in json.loads((DEPLOY / "dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            text = re.sub(r"\$(host|model)", ".*", target["expr"]).replace("$__rate_interval", "1m")
            wait_until(lambda text=text: set(query(text)) - {"NaN"})
    promtool("check", "rules", "--lint-fatal", DEPLOY / "alerts.yaml")
    for name in set(re.findall(r"infertrace_\w+", (DEPLOY / "alerts.yaml").read_text())) - {
        "infertrace_warnings_total"
    }:
        assert query(name), name


def test_models_without_names_share_one_label_set(sandbox, start_ort, onnx_models):
    drivers = [start_ort(), start_ort()]
    sandbox.serve()
    for driver in drivers:
        driver.ask("load m bytes", onnx_models / "small.onnx")
        driver.ask(RUN)
    assert len(sandbox.await_metric("inferences_total", 40, model="(unnamed)").of("inferences_total")) == 1
