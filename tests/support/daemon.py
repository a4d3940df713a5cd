"""Runs lakecached for a test. LAKECACHED_BUILD names the build directory, and LAKECACHED_DAEMON
a program to run in place of the one there."""
import json
import os
import re
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

import yaml

from .client import Client
from .names import BUCKET, GIB, KEY, OTHER_KEY
from .signatures import Headers, Message

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("LAKECACHED_BUILD", "build")
BINARY = ROOT / os.environ.get("LAKECACHED_DAEMON", BUILD / "lakecached")
# Sanitizers and coverage distort memory use, and reserve more address space than any cap allows.
INSTRUMENTED = BUILD.name in ("asan", "tsan", "cov")
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


def wait_until(condition, timeout=30, what=None):
    """Polls, and returns the first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(0.01)
    return value


def settled(measure, quiet=0.3):
    """The measure's value once it has stopped changing."""
    last = None
    while last != (last := measure()):
        time.sleep(quiet)
    return last


_reserved = []


def free_port():
    """A port that stays bound, so that only a server setting SO_REUSEADDR can be given it."""
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.bind(("127.0.0.1", 0))
    _reserved.append(sock)
    return sock.getsockname()[1]


def release_ports():
    while _reserved:
        _reserved.pop().close()


def listening(port):
    with socket.socket() as sock:
        return sock.connect_ex(("127.0.0.1", port)) == 0


def merge(base, changes):
    """A deep copy of `base` with `changes` applied; None removes an entry."""
    merged = {}
    for name, value in {**base, **changes}.items():
        if isinstance(value, dict):
            old = base.get(name)
            value = merge(old if isinstance(old, dict) else {}, changes.get(name, {}))
        if value is not None:
            merged[name] = value
    return merged


def environment(extra=None):
    """The process's own, without anything that names a real account, proxy or metadata service."""
    ambient = re.compile(r"AWS_|OSS_|ALIBABA_|NOTIFY_SOCKET|LISTEN_|WATCHDOG_|.*_PROXY$", re.I)
    return {**{name: value for name, value in os.environ.items() if not ambient.match(name)},
            "AWS_EC2_METADATA_DISABLED": "true", "ALIBABA_CLOUD_ECS_METADATA_DISABLED": "true",
            **(extra or {})}


def cap_memory(process):
    if not INSTRUMENTED:
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (GIB, GIB))


def run(*arguments, env=None, **options):
    """Runs one lakecached command to its end."""
    done = subprocess.run([BINARY, *map(str, arguments)], env=environment(env), text=True,
                          capture_output=True, timeout=60, **options)
    assert done.returncode >= 0 and not SANITIZER_REPORT.search(done.stderr), done.stderr
    return done


def catalog(store, target=None, bucket=BUCKET, keys=(OTHER_KEY,)):
    """A catalog on `store`, signing with KEY. With `target`, write-once misses go there."""
    options = {"fs.oss.endpoint": store.url, "fs.oss.region": store.region,
               "fs.oss.path-style-access": True, "fs.oss.accessKeyId": KEY.id,
               "fs.oss.accessKeySecret": KEY.secret}
    if target:
        options.update({"io-cache.enabled": True, "io-cache.policy": "read,meta",
                        "io-cache.targets": "accel", "io-cache.target.accel.endpoint": target.url,
                        "io-cache.target.accel.region": target.region,
                        "io-cache.target.accel.path-style-access": True})
    listed = [merge({}, {"id": key.id, "secret": key.secret, "token": key.token}) for key in keys]
    return merge({}, {"warehouse": f"{store.personality}://{bucket}/wh", "options": options,
                      "keys": listed or None})


class Daemon:
    """`config` is merged over free ports, two workers and a cache inside `directory`.

    `wrapper` is a command that executes its arguments, such as ["prlimit", "--nofile=64"].
    `arguments` replaces `serve --config FILE`. `capped` limits its memory.
    """

    def __init__(self, directory, config, env=None, wrapper=(), arguments=None, capped=False):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.config_path = self.directory / "lakecached.yaml"
        self.log_path, self.cache_dir = self.directory / "stderr.log", self.directory / "cache"
        self.env, self.wrapper, self.capped = env, wrapper, capped
        self.arguments = arguments or ["serve", "--config", self.config_path]
        self.port, self.admin_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.admin_url = f"http://127.0.0.1:{self.admin_port}"
        self.process, self._clients = None, []
        self.config = {"listen": f"127.0.0.1:{self.port}", "workers": 2,
                       "admin": {"listen": f"127.0.0.1:{self.admin_port}"},
                       "cache": {"dirs": [str(self.cache_dir)], "capacity": "256MiB"}}
        self.configure(config)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def configure(self, changes):
        """Rewrites the file, without telling a running daemon."""
        self.config = merge(self.config, changes)
        self.config_path.write_text(yaml.safe_dump(self.config, sort_keys=False))

    def launch(self, stdin=subprocess.DEVNULL, **popen):
        """Does not wait for it to listen."""
        with open(self.log_path, "ab") as log:
            self.process = subprocess.Popen(
                [*self.wrapper, BINARY, *self.arguments], env=environment(self.env),
                stdin=stdin, stdout=log, stderr=log, **popen)
        if self.capped:
            cap_memory(self.process)

    def start(self, **popen):
        self.launch(**popen)
        wait_until(self._is_up, what="the daemon to listen")
        return self

    def _is_up(self):
        assert self.process.poll() is None, f"the daemon did not start:\n{self.log}"
        return listening(self.admin_port) and self.admin("GET", "/healthz").status == 200

    def _end(self, signum, expected):
        for client in self._clients:
            client.close()
        process, self.process = self.process, None
        if not process:
            return
        process.send_signal(signum)
        try:
            process.wait(60)
        finally:
            process.kill()
        assert process.returncode == expected and not SANITIZER_REPORT.search(self.log), (
            f"the daemon ended with status {process.returncode}:\n{self.log}")

    def stop(self):
        """Fails on a sanitizer report or an unclean exit."""
        self._end(signal.SIGTERM, 0)

    def kill(self):
        self._end(signal.SIGKILL, -signal.SIGKILL)

    def restart(self):
        self.stop()
        return self.start()

    def reload(self, changes=None):
        """Applies `changes` through the admin API, and returns its answer."""
        self.configure(changes or {})
        return self.admin("POST", "/api/v1/reload")

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def client(self, *arguments, **options):
        self._clients.append(Client(self.url, *arguments, **options))
        return self._clients[-1]

    def command(self, name, *arguments, **options):
        """Runs `lakecached NAME --config FILE ...`."""
        return run(name, "--config", self.config_path, *arguments, env=self.env, **options)

    def admin(self, method, target, body=None, headers=()):
        """A Response, with `json` set where the answer is JSON. `body` is bytes or a document."""
        if body is not None and not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), {"content-type": "application/json",
                                                        **dict(headers)}
        with Client(self.admin_url, key=None) as client:
            headers = Headers({"host": client.host, **Headers(headers)})
            response = client.send(Message(method, target, "", "", headers=headers), body)
        is_json = response.body and "json" in response.headers.get("content-type", "")
        response.json = json.loads(response.body) if is_json else None
        return response

    def metrics(self):
        """Every sample, keyed as it is printed."""
        lines = self.admin("GET", "/metrics").body.decode().splitlines()
        samples = (line.rpartition(" ") for line in lines if line and line[0] != "#")
        return {name: float(value) for name, _, value in samples}

    def metric(self, name, **labels):
        """The sum of the samples of lakecached_NAME that have these labels."""
        family = {sample: value for sample, value in self.metrics().items()
                  if sample.partition("{")[0] == "lakecached_" + name}
        assert family, f"there is no metric lakecached_{name}"
        return sum(value for sample, value in family.items()
                   if all(f'{label}="{text}"' in sample for label, text in labels.items()))

    def memory(self, field="VmHWM"):
        """Bytes of a field of /proc/PID/status: VmHWM is the peak, RssAnon the heap now."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
