"""Every kind of store behind one face: a folder of its own, reached through a relay that can misbehave."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from fake_express import NAME
from web import Reply, WebServer, json_reply, send


class Store:
    keeps_old_versions = False
    # The fields of a listing's query that hold its place and the size of its pages.
    token_field = size_field = None

    def __init__(self, server, port):
        self.server = server
        self.folder = f"set {secrets.token_hex(4)}"
        self.forward = lambda request: send(port, request)
        self.tamper = self.forward  # Given a request, returns the reply.
        self.relay = WebServer(lambda request: self.tamper(request))

    def put(self, files):
        self.upload({f"{self.folder}/{name}": data for name, data in files.items()})
        return files

    def upload(self, objects):
        self.server.put(objects)

    def close(self):
        self.relay.close()


class S3(Store):
    token_field, size_field = "continuation-token", "max-keys"

    def __init__(self, minio, versioned=False):
        super().__init__(minio, int(minio.url.rpartition(":")[2]))
        self.keeps_old_versions = versioned
        self.bucket = f"b{secrets.token_hex(4)}"
        minio.s3.create_bucket(Bucket=self.bucket)
        if versioned:
            minio.s3.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"})
        # It is public, since the relay changes queries that a signature would cover.
        resources = [f"arn:aws:s3:::{self.bucket}{rest}" for rest in ("", "/*")]
        statement = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": resources}
        minio.s3.put_bucket_policy(
            Bucket=self.bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        )
        self.source = f"s3://{self.bucket}/{self.folder}"
        self.env = {"AWS_ENDPOINT_URL": self.relay.url}

    def upload(self, objects):
        with ThreadPoolExecutor(4) as pool:
            list(
                pool.map(
                    lambda key: self.server.s3.put_object(Bucket=self.bucket, Key=key, Body=objects[key]),
                    objects,
                )
            )

    def is_listing(self, request):
        return "list-type" in request.query

    def empty_page(self, request, token):
        body = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>"
        return Reply(200, f"<ListBucketResult>{body}</ListBucketResult>".encode())


class Express(S3):
    def __init__(self, bucket):
        Store.__init__(self, bucket, bucket.server_port)
        self.source = f"s3://{NAME}/{self.folder}"
        self.env = {
            "AWS_ENDPOINT_URL": self.relay.url,
            "AWS_ACCESS_KEY_ID": "a",
            "AWS_SECRET_ACCESS_KEY": "b",
        }

    upload = Store.upload


class Gcs(Store):
    token_field, size_field = "pageToken", "maxResults"

    def __init__(self, server):
        super().__init__(server, server.port)
        self.source = f"gs://data/{self.folder}"
        self.env = {"STORAGE_EMULATOR_HOST": self.relay.host}

    def is_listing(self, request):
        return request.path == "/storage/v1/b/data/o"

    def empty_page(self, request, token):
        return json_reply({"kind": "storage#objects", "nextPageToken": token})


class Azure(Store):
    token_field, size_field = "marker", "maxresults"

    def __init__(self, server):
        super().__init__(server, server.port)
        self.source = f"az://data/{self.folder}"
        text = f"BlobEndpoint={self.relay.url}/{server.ACCOUNT};SharedAccessSignature={server.sas('rl')}"
        self.env = {"AZURE_STORAGE_CONNECTION_STRING": text}

    def is_listing(self, request):
        return request.query.get("comp") == "list"

    def empty_page(self, request, token):
        return Reply(
            200, f"<EnumerationResults><Blobs/><NextMarker>{token}</NextMarker></EnumerationResults>".encode()
        )


class Hub(Store):
    token_field, size_field = "cursor", "limit"

    def __init__(self, hub):
        super().__init__(hub, hub.server.server_port)
        self.keeps_old_versions = not hub.repository.startswith("buckets/")
        self.source = f"hf://{hub.repository}/{self.folder}"
        self.env = {"HF_ENDPOINT": self.relay.url}
        # The CDN is behind the relay too.
        self.forward = self.tamper = lambda request: (
            hub.answer_from_cdn if "Signature" in request.query else hub.answer
        )(request)
        self.cdn = WebServer(lambda request: self.tamper(request))
        hub.cdn_url = self.cdn.url

    def upload(self, objects):
        self.server.commit(objects)

    def is_listing(self, request):
        return request.path.startswith("/api/") and "/tree/" in request.path

    def empty_page(self, request, token):
        return json_reply(
            [], Link=f'<{request.target.partition("?")[0]}?{urlencode({"cursor": token})}>; rel="next"'
        )

    def close(self):
        self.cdn.close()
        super().close()


class Web(Store):
    def __init__(self, server):
        super().__init__(server, server.port)
        self.source = f"{self.relay.url}/{self.folder}"
        self.env = {}

    def is_listing(self, request):
        return request.path.endswith("/")
