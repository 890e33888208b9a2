"""Runs against real servers on the loopback interface: a Dask cluster, and an S3-compatible store."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
from helpers import assert_same_results, run_cli

import wellscope as ws
from wellscope.pipeline.progress import ProgressReporter

HOST = "127.0.0.1"
TIMEOUT_S = 120
POLL_INTERVAL_S = 0.5
DASK_COMMAND = [sys.executable, "-m", "dask"]
DASK_OPTIONS = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
UPLOAD_SCRIPT = """
import sys
import s3fs
filesystem = s3fs.S3FileSystem()
if not filesystem.exists("screen"):
    filesystem.mkdir("screen")
filesystem.put(sys.argv[1], "screen/plate/images", recursive=True)
"""


class KillingReporter(ProgressReporter):
    """Kills `process` when the first field is finished."""

    def __init__(self, process):
        self.process = process

    def advance(self):
        self.process.kill()


def find_free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def wait_until_listening(port):
    deadline = time.monotonic() + TIMEOUT_S
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port)):
            return
        time.sleep(POLL_INTERVAL_S)
    raise TimeoutError(f"No server listens on port {port} after {TIMEOUT_S} s.")


@contextmanager
def start_process(*arguments):
    with subprocess.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def run_plate_with_cli(images, plate, output_directory, *options):
    arguments = [images, "--platemap", plate / "platemap.csv", "-o", output_directory, "--set", "features=basic"]
    process = run_cli("run", *arguments, *options)
    assert process.returncode == 0, process.stderr
    return ws.open_results(output_directory)


def test_dask_cluster_gives_same_results_despite_killed_worker(plate, example_results, tmp_path):
    from distributed import Client

    port = find_free_port()
    address = f"tcp://{HOST}:{port}"
    worker_command = [*DASK_COMMAND, "worker", address, "--nthreads", 1, "--no-nanny", *DASK_OPTIONS]
    with ExitStack() as stack:
        stack.enter_context(start_process(*DASK_COMMAND, "scheduler", "--port", port, *DASK_OPTIONS))
        workers = [stack.enter_context(start_process(*worker_command)) for _ in range(2)]
        client = stack.enter_context(Client(address, timeout=TIMEOUT_S, set_as_default=False))
        client.wait_for_workers(2, TIMEOUT_S)
        paths = (plate / "images", plate / "platemap.csv", tmp_path / "client")
        client_results = ws.run(*paths, features="basic", scheduler=client, progress=KillingReporter(workers[0]))
        assert len(client.nthreads()) == 1
        address_results = run_plate_with_cli(plate / "images", plate, tmp_path / "address", "--scheduler", address)
    assert_same_results(client_results, example_results)
    assert_same_results(address_results, example_results)


@pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS (weed) is not on the PATH.")
def test_images_on_s3_give_same_results(plate, example_results, tmp_path, monkeypatch):
    services = ("master", "volume", "filer", "s3")
    ports = {f"-{service}.port{suffix}": find_free_port() for service in services for suffix in ("", ".grpc")}
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{ports['-s3.port']}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    options = [
        f"-dir={tmp_path}",
        f"-ip={HOST}",
        f"-ip.bind={HOST}",
        "-s3",
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        *(f"{option}={port}" for option, port in ports.items()),
    ]
    with start_process("weed", "server", *options):
        wait_until_listening(ports["-s3.port"])
        subprocess.run([sys.executable, "-c", UPLOAD_SCRIPT, plate / "images"], check=True, timeout=TIMEOUT_S)
        results = run_plate_with_cli("s3://screen/plate/images", plate, tmp_path / "out")
    assert_same_results(results, example_results)
