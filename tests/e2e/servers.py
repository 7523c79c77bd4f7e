"""Other people's servers, started on loopback."""

import base64
import hmac
import json
import os
import shutil
import signal
import socket
import subprocess
from urllib.parse import quote, urlencode

from helpers import eventually, unavailable
from tools import install_from_conda_forge, install_from_npm, install_with_go
from web import Request, free_port, send


def from_debian(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or unavailable(
        f"this test needs {name}"
    )


class Program:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self, *command, env=None):
        log = self.folder / "log"
        with open(log, "w") as output:
            self.process = subprocess.Popen(
                list(map(str, command)),
                env=os.environ | (env or {}),
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

        def ready():
            assert self.process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        eventually(ready)

    def configure(self, text):
        (self.folder / "conf").write_text(text)
        return self.folder / "conf"

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class FileServer(Program):
    """Serves `root` with index pages, as the program `kind` does. Its workers may be another user's."""

    def __init__(self, folder, kind):
        super().__init__(folder)
        self.root = folder / "root"
        self.root.mkdir()
        folder.chmod(0o755)
        self.writes = 0
        if kind == "python":
            self.start("/usr/bin/python3", "-m", "http.server", "-b", "127.0.0.1", "-d", self.root, self.port)
        elif kind == "apache":
            self.start_apache()
        else:
            self.start_nginx("json" if kind == "nginx-json" else "html")

    def start_nginx(self, index_format):
        places = " ".join(
            f"{use}_temp_path {self.folder};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        conf = self.configure(
            f"daemon off; master_process off; user nobody nogroup; pid {self.folder}/pid; "
            f"events {{}} http {{ access_log off; {places} "
            f"server {{ listen 127.0.0.1:{self.port}; root {self.root}; absolute_redirect off; "
            f"autoindex on; autoindex_format {index_format}; }} }}"
        )
        # Debian's package would start a service.
        self.start(install_from_conda_forge("nginx", "nginx") / "nginx", "-e", "stderr", "-c", conf)

    def start_apache(self):
        lines = [
            *(
                f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so"
                for name in ("mpm_event", "authz_core", "autoindex", "dir")
            ),
            f"Listen 127.0.0.1:{self.port}\nServerName localhost\nUser nobody\nGroup nogroup",
            f"PidFile {self.folder}/pid\nErrorLog {self.folder}/log\nDocumentRoot {self.root}",
            "Options Indexes\nIndexOptions FancyIndexing HTMLTable\n",
        ]
        self.start(
            from_debian("apache2"), "-DFOREGROUND", "-d", self.folder, "-f", self.configure("\n".join(lines))
        )

    def put(self, files):
        # Each write is dated a minute after the last, since a server's validators have only seconds.
        self.writes += 1
        for name, data in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(data)
            os.utime(self.root / name, (0, 1_700_000_000 + 60 * self.writes))
        return files


class FakeGcsServer(Program):
    def __init__(self, folder):
        super().__init__(folder)
        program = install_with_go("github.com/fsouza/fake-gcs-server@v1.56.1")
        self.start(
            program,
            "-scheme=http",
            "-host=127.0.0.1",
            f"-port={self.port}",
            "-backend=memory",
            "-log-level=error",
        )
        bucket = Request("POST", "/storage/v1/b", {}, json.dumps({"name": "data"}).encode())
        assert send(self.port, bucket).status == 200

    def put(self, files, **fields):
        for name, data in files.items():
            query = urlencode({"uploadType": "media", "name": name} | fields)
            request = Request(
                "POST", f"/upload/storage/v1/b/data/o?{query}", {"content-length": len(data)}, data
            )
            assert send(self.port, request).status == 200
        return files


class Azurite(Program):
    """Has the private container `data`, and the public one `open`."""

    ACCOUNT = "feedfstests"
    KEY = base64.b64encode(b"the key of the tests' own account").decode()

    def __init__(self, folder):
        super().__init__(folder)
        self.start(
            install_from_npm("azurite@3.35.0") / "azurite-blob",
            *("--blobHost", "127.0.0.1", "--blobPort", self.port),
            *("--inMemoryPersistence", "--disableTelemetry", "--silent"),
            env={"AZURITE_ACCOUNTS": f"{self.ACCOUNT}:{self.KEY}"},
        )
        self.endpoint = f"{self.url}/{self.ACCOUNT}"
        self.call("data?restype=container&", {})
        self.call("open?restype=container&", {"x-ms-blob-public-access": "container"})

    def sas(self, permissions, expiry="2099-01-01T00:00:00Z"):
        signed = [self.ACCOUNT, permissions, "b", "sco", "", expiry, "", "", "2019-12-12", ""]
        signature = hmac.digest(base64.b64decode(self.KEY), "\n".join(signed).encode(), "sha256")
        fields = {"sv": "2019-12-12", "ss": "b", "srt": "sco", "sp": permissions, "se": expiry}
        return urlencode(fields | {"sig": base64.b64encode(signature)})

    def call(self, target, headers, body=b""):
        reply = send(self.port, Request("PUT", f"/{self.ACCOUNT}/{target}{self.sas('rwc')}", headers, body))
        assert reply.status in (200, 201), reply.body

    def put(self, files, container="data"):
        for name, data in files.items():
            self.call(f"{container}/{quote(name)}?", {"x-ms-blob-type": "BlockBlob"}, data)
        return files


class Tinyproxy(Program):
    def __init__(self, folder, password):
        super().__init__(folder)
        conf = self.configure(f"Listen 127.0.0.1\nPort {self.port}\nBasicAuth user {password}\n")
        self.start(from_debian("tinyproxy"), "-d", "-c", conf)
