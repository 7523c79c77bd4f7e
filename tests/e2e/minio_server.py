"""A real MinIO on loopback."""

import os
import secrets
import shutil
import subprocess
from functools import cache

import boto3
from botocore.config import Config
from helpers import eventually
from tools import install_from_conda_forge
from web import free_port

REGION = "eu-central-2"


@cache
def find_minio():
    return shutil.which("minio") or install_from_conda_forge("minio", "minio-server") / "minio"


class Minio:
    def __init__(self, folder, tls):
        program = find_minio()
        self.access_key, self.secret_key = "feedfs-tests", secrets.token_urlsafe(24) + "/+"
        self.certificate = folder / "certs" / "public.crt"
        self.certificate.parent.mkdir()
        if tls:
            request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout private.key -out public.crt"
            names = "-subj /CN=feedfs-tests -addext subjectAltName=IP:127.0.0.1"
            subprocess.run(
                f"{request} {names}".split(), cwd=folder / "certs", check=True, capture_output=True
            )
        address = f"127.0.0.1:{free_port()}"
        self.url = f"{'https' if tls else 'http'}://{address}"
        settings = {
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_SITE_REGION": REGION,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",  # It would look for a new release on the internet.
            "MINIO_CI_CD": "1",
        }
        self.log = folder / "log"
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(
                [
                    program,
                    "server",
                    "--quiet",
                    "--address",
                    address,
                    "--certs-dir",
                    folder / "certs",
                    folder / "data",
                ],
                env=os.environ | settings,
                stdout=log,
                stderr=log,
            )
        self.s3 = self.client("s3")
        # After an empty object sent with it, botocore and MinIO wait for each other for 30 seconds.
        self.s3.meta.events.register(
            "before-send.s3", lambda request, **_: request.headers.pop("Expect", None) and None
        )

    def client(self, service):
        return boto3.client(
            service,
            REGION,
            endpoint_url=self.url,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            verify=str(self.certificate) if self.certificate.exists() else None,
            config=Config(retries={"max_attempts": 0}, max_pool_connections=16),
        )

    def wait_until_ready(self):
        def ready():
            assert self.process.poll() is None, self.log.read_text()
            try:
                return "Buckets" in self.s3.list_buckets()
            except Exception:
                return False

        eventually(ready)

    def close(self):
        self.process.kill()
        self.process.wait()
