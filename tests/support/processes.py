"""Real servers on free loopback ports: gmie itself, Redis, PostgreSQL and an S3 server."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest

GMIE = [sys.executable, "-m", "gmie_service.cli.main"]


def free_port():
    """The port is left in TIME_WAIT, so that no other test is given it while the server starts."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def eventually(check, seconds=120, every=0.05):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(every)
    return value


def environment(**settings):
    """This process's variables, with `settings` as the only GMIE_* ones but for the cache's folder.

    The backbone is `light` unless a test asks for another, which keeps the suite quick.
    """
    settings = {"backbone": "light"} | settings
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GMIE_") or name == "GMIE_CACHE_DIR"
    }
    return kept | {
        name if name.isupper() else f"GMIE_{name.upper()}": str(value) for name, value in settings.items()
    }


def gmie(*arguments, **settings):
    return subprocess.run(
        [*GMIE, *map(str, arguments)],
        env=environment(**settings),
        capture_output=True,
        text=True,
        timeout=300,
    )


def old_sqlite():
    """The settings of a process that runs on SQLite 3.34, if GMIE_TEST_OLD_SQLITE holds its library."""
    if "GMIE_TEST_OLD_SQLITE" not in os.environ:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("GMIE_TEST_OLD_SQLITE is not set")
    return {
        "LD_LIBRARY_PATH": os.environ["GMIE_TEST_OLD_SQLITE"],
        "PYTHONPATH": Path(__file__).with_name("old_sqlite"),
    }


def program(name, *other_folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, other_folders)]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


class Process:
    """A command in a process group of its own, which can be stopped, killed and started again."""

    def __init__(self, command, folder, **options):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.command, self.options = [str(part) for part in command], options
        self.log_file = Path(folder, f"{type(self).__name__.lower()}-{id(self)}.log")
        self.popen = None

    def launch(self):
        with self.log_file.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.options,
            )
        return self

    def start(self):
        return self.launch().wait_until_ready()

    def wait_until_ready(self):
        def ready():
            assert self.popen.poll() is None, self.log
            return self.is_ready()

        eventually(ready, 600, 0.1)
        return self

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=1):
            return True

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def children(self):
        return psutil.Process(self.popen.pid).children()

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)

    def kill(self):
        if self.popen:
            self.signal(signal.SIGKILL)
            self.popen.wait()
            self.popen = None

    def terminate(self):
        """SIGTERM to the main process alone, as a supervisor sends it."""
        self.popen.terminate()
        return self.popen.wait(60)

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.callback(self.kill)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        self.kill()


class Server(Process):
    def __init__(self, folder, *, host="127.0.0.1", command=GMIE, **settings):
        self.port, self.key, self.data_dir = free_port(), settings.get("api_key"), Path(folder, "data")
        self.url = f"http://127.0.0.1:{self.port}"
        arguments = ["serve", "--host", host, "--port", self.port, "--data-dir", self.data_dir]
        super().__init__([*command, *arguments], folder, env=environment(**settings), cwd=folder)

    def is_ready(self):
        """Not through httpx, whose every new client loads the certificates: too dear to poll with."""
        with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", self.port, 1)) as probe:
            probe.request("GET", "/health/ready")
            return probe.getresponse().status == 200


class Worker(Process):
    def __init__(self, folder, *, command=GMIE, **settings):
        super().__init__([*command, "worker"], folder, env=environment(**settings), cwd=folder)

    def job_process(self):
        """The child that runs the jobs, once it has loaded the backbones."""
        log = self.log
        ready = (child for child in self.children() if f'"pid": {child.pid}, "event": "worker ready"' in log)
        return next(ready, None)

    def is_ready(self):
        return self.job_process() is not None


class Redis(Process):
    def __init__(self, folder, certificate=None):
        """`certificate` is a file with a certificate and its key, for TLS."""
        self.port = free_port()
        self.url = f"{'rediss' if certificate else 'redis'}://127.0.0.1:{self.port}/0"
        listen = ["--port", self.port]
        if certificate:
            listen = ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no"]
            listen += ["--tls-cert-file", certificate, "--tls-key-file", certificate]
        super().__init__(
            [program("redis-server"), "--bind", "127.0.0.1", *listen, "--save", ""], folder, cwd=folder
        )


class PgBouncer(Process):
    """In transaction mode, in front of `postgres`."""

    def __init__(self, folder, postgres):
        self.port = free_port()
        config = Path(folder, "pgbouncer.ini")
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=gmie\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
        )
        as_user = ["--user", "postgres"] if os.geteuid() == 0 else []
        super().__init__([program("pgbouncer", "/usr/sbin"), *as_user, config], folder)


class Postgres(Process):
    def __init__(self, folder):
        server = Path(program("postgres", *Path("/usr/lib/postgresql").glob("*/bin")))
        # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
        self._cluster = tempfile.TemporaryDirectory(prefix="gmie-postgres-")
        cluster, options = self._cluster.name, {"cwd": self._cluster.name}
        if os.geteuid() == 0:
            shutil.chown(cluster, "postgres")
            options["user"] = "postgres"
        initialise = [
            server.with_name("initdb"),
            "-D",
            cluster,
            "-U",
            "gmie",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(initialise, check=True, capture_output=True, **options)
        self.port = free_port()
        super().__init__(
            [server, "-D", cluster, "-h", "127.0.0.1", "-p", self.port, "-k", ""], folder, **options
        )

    def url(self, database):
        return f"postgresql://gmie@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    def create(self, database):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {database}")
        return self.url(database)

    def kill(self):
        """Its backends leave the process group, so they are told to quit without a checkpoint instead."""
        if self.popen:
            self.popen.send_signal(signal.SIGQUIT)
            self.popen.wait()
            self.popen = None

    def __exit__(self, *_):
        self.kill()
        self._cluster.cleanup()


class S3(Process):
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", self.port], folder)

    def create(self, bucket):
        """The settings of a process that stores its blobs there."""
        httpx.put(f"{self.url}/{bucket}").raise_for_status()
        return {
            "storage_url": f"s3://{bucket}/gmie",
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
