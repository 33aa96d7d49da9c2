"""Throwaway Postgres, Redis and neurocourse processes on loopback, for tests and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil
import psycopg

COMMAND = [sys.executable, "-P", "-m", "cli"]


def free_port():
    """It is left in TIME_WAIT, so the system gives it to nobody else for a minute, while a server can take it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def until(check, seconds=240, what="the condition"):
    """What `check` gives once it is true. The limit only turns a hang into a failure."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if found := check():
                return found
        except (OSError, httpx.TransportError, psycopg.OperationalError):
            pass
        time.sleep(0.05)
    raise TimeoutError(f"gave up waiting for {what}")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def postgres_programs():
    """The folder with initdb and postgres. Debian keeps it off the PATH."""
    on_path = shutil.which("initdb")
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or (
        [Path(on_path).resolve()] if on_path else []
    )
    return found[-1].parent if found else None


def missing_servers():
    return [
        name
        for name, found in (("Postgres", postgres_programs()), ("Redis", shutil.which("redis-server")))
        if not found
    ]


class Process:
    """A program that can be killed and started again."""

    def __init__(self, command, log, **options):
        self.command, self.log, self.options = [str(part) for part in command], Path(log), options
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )

    def family(self):
        try:
            parent = psutil.Process(self.popen.pid)
            return [parent, *parent.children(recursive=True)]
        except psutil.NoSuchProcess:
            return []

    def kill(self):
        """kill -9, children too. Postgres will not start again while one of its old ones is left."""
        self.popen.send_signal(signal.SIGSTOP)  # Or it could start another meanwhile.
        family = self.family()
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.popen.wait()
        until(lambda: all(map(has_ended, family)))


class Postgres(Process):
    def __init__(self, folder):
        # Postgres refuses to run as root.
        user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(folder, "nobody")
        programs, self.port = postgres_programs(), free_port()
        initdb = [
            programs / "initdb",
            "-D",
            folder / "data",
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(initdb, check=True, capture_output=True, **user)
        listen = ["-h", "127.0.0.1", "-p", self.port, "-k", "", "-c", "dynamic_shared_memory_type=mmap"]
        super().__init__([programs / "postgres", "-D", folder / "data", *listen], folder / "log", **user)
        until(lambda: self.run("SELECT 1") is None, what="Postgres")

    def url(self, database):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"

    def run(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {name}")
        return self.url(name)

    def stop(self):
        self.popen.send_signal(signal.SIGQUIT)  # Unlike kill -9, this frees its shared memory.
        self.popen.wait()


class Redis(Process):
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        super().__init__(
            ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""],
            folder / "redis.log",
            cwd=folder,
        )
        until(lambda: socket.create_connection(("127.0.0.1", self.port)).close() is None, what="Redis")


@dataclass
class Service:
    """A running installation."""

    folder: Path
    environment: dict
    url: str = ""
    admin_key: str = ""
    processes: dict = field(default_factory=dict)
    redis: Redis | None = None

    @property
    def database_url(self):
        return self.environment.get(
            "NEUROCOURSE_DATABASE_URL", f"sqlite:///{self.folder / 'data/neurocourse.db'}"
        )

    def run(self, *arguments):
        return subprocess.run([*COMMAND, *arguments], env=self.environment, capture_output=True, text=True)

    def start(self, name, *arguments):
        self.processes[name] = Process(
            [*COMMAND, *arguments], self.folder / f"{name}.log", env=self.environment
        )
        return self.processes[name]

    def http(self, key=None):
        """An httpx client with this key, by default the admin's."""
        return httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {key or self.admin_key}"}, timeout=300
        )

    def logs(self):
        return "".join(process.log.read_text() for process in self.processes.values())

    def computing_process(self, queue):
        """The process that runs this queue's jobs, once there is one."""

        def find():
            for member in (member for process in self.processes.values() for member in process.family()):
                with suppress(psutil.Error):
                    if "workers.compute" in member.cmdline() and queue in member.cmdline():
                        return member
            return None

        return until(find)

    def has_job(self, computing):
        """Its worker keeps a folder from just before it hands a job over until it has the answer."""
        data = Path(self.environment["NEUROCOURSE_DATA_DIR"])
        return any(data.glob(f"scratch/*/{computing.ppid()}"))

    @contextmanager
    def frozen(self, queue):
        """This queue's computing process, stopped between two jobs. In one, it could hold the database's lock."""

        def freeze():
            process = self.computing_process(queue)
            with suppress(psutil.NoSuchProcess):
                if not self.has_job(process):
                    process.suspend()
                    if not self.has_job(process):
                        return process
                    process.resume()
            return None

        process = until(freeze)
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):  # Its worker kills it if the job was taken away.
                process.resume()

    def wait_until_ready(self):
        try:
            until(lambda: httpx.get(f"{self.url}/readyz").is_success, what="the gateway")
        except TimeoutError as error:
            raise TimeoutError(self.logs()[-3000:]) from error


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory(prefix="neurocourse-postgres-") as folder:
        server = Postgres(Path(folder))
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def running(postgres=None, *, workers=True, **settings):
    """The embedded service or, given Postgres, the commands of docker-compose.yml as plain processes."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="neurocourse-test-")))
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("NEUROCOURSE_")
        }
        service, port = Service(folder, environment), free_port()
        service.url, settings = (
            f"http://127.0.0.1:{port}",
            {"data_dir": folder / "data", "preload": False, **settings},
        )
        if postgres:
            service.redis = Redis(folder)
            cleanup.callback(service.redis.kill)
            settings = {"database_url": postgres.new_database(), "broker_url": service.redis.url, **settings}
        environment.update({f"NEUROCOURSE_{name.upper()}": str(value) for name, value in settings.items()})
        cleanup.callback(lambda: [process.kill() for process in service.processes.values()])
        if postgres:
            migrated = service.run("migrate")
            assert migrated.returncode == 0, migrated.stderr
        made = service.run("keys", "create", "--role", "admin")
        assert made.returncode == 0, made.stderr
        service.admin_key = made.stdout.strip()
        if workers and not postgres:
            service.start("serve", "serve", "--port", port)
        else:
            service.start("api", "api", "--port", port)
            for queue in ("short", "cohort") if workers else ():
                service.start(queue, "worker", "--queue", queue)
        service.wait_until_ready()
        yield service


def skip_without(what):
    """For a test whose program is not installed. CI installs them all, so there it is a failure."""
    import pytest

    (pytest.fail if os.environ.get("NEUROCOURSE_REQUIRE_SERVERS") else pytest.skip)(
        f"{what} is not installed"
    )
