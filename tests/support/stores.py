"""A real server for each kind of store. Each serves a local folder, so that a test can see what is there."""

import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from postgres_server import HOST, free_port
from support.cutter import Cutter
from support.sandbox import Sandbox
from support.servers import find_server, running
from support.ssh import add_to_config, start_sshd

SECRET = "open-sesame-4417"


@dataclass
class Store:
    scheme: str
    folder: Path
    url: str  # of that folder
    cutter: Cutter | None = None
    unfinished_uploads: Callable[[], int] = lambda: 0

    def names(self) -> list[str]:
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file())


def make_certificate(sandbox: Sandbox) -> Path:
    """It holds its key too, and the sandbox trusts it."""
    path = sandbox.path / "server.pem"
    sandbox.sh(
        'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$1" '
        '-addext "subjectAltName=IP:$1" -keyout - > "$2"',
        HOST,
        path,
    )
    sandbox.env["SSL_CERT_FILE"] = str(path)
    return path


@contextmanager
def serve_locally(sandbox: Sandbox, folder: Path, scheme: str) -> Iterator[Store]:
    yield Store(scheme, folder, str(folder))


@contextmanager
def serve_ssh(sandbox: Sandbox, folder: Path, scheme: str, settings: str = "") -> Iterator[Store]:
    with closing(start_sshd(sandbox, settings=settings)) as server, closing(Cutter(server.port)) as cutter:
        add_to_config(sandbox.env["XDG_CONFIG_HOME"], server.host_group("far", cutter.port))
        yield Store(scheme, folder, f"{scheme}://far{folder}", cutter)


@contextmanager
def serve_ftp(sandbox: Sandbox, folder: Path, scheme: str) -> Iterator[Store]:
    program, port = find_server("vsftpd"), free_port()
    (sandbox.path / "passwords").write_text(f"{SECRET}\n")
    (sandbox.home / ".netrc").write_text(f"machine {HOST} login anonymous password {SECRET}\n")
    enabled = "listen run_as_launching_user anonymous_enable secure_email_list_enable write_enable"
    enabled += " anon_upload_enable anon_mkdir_write_enable anon_other_write_enable"
    disabled = "background seccomp_sandbox isolate isolate_network anon_world_readable_only"
    settings = [
        f"listen_address={HOST}",
        f"listen_port={port}",
        f"anon_root={folder}",
        "delay_failed_login=0",
        "ftp_username=nobody",  # only the package's own script would add a user "ftp"
    ]
    settings += [f"email_password_file={sandbox.path}/passwords"]
    if scheme == "ftps":
        enabled += " ssl_enable allow_anon_ssl force_anon_data_ssl force_anon_logins_ssl"
        settings += [f"rsa_cert_file={make_certificate(sandbox)}", "ssl_ciphers=HIGH"]
    settings += [f"{name}=YES" for name in enabled.split()] + [f"{name}=NO" for name in disabled.split()]
    (sandbox.path / "vsftpd.conf").write_text("\n".join(settings) + "\n")
    with running([program, sandbox.path / "vsftpd.conf"], port, sandbox.path / "vsftpd.log", sandbox.env):
        with closing(Cutter(port)) as cutter:
            # Under TLS the proxy cannot see where the data goes.
            yield Store(
                scheme, folder, f"{scheme}://{HOST}:{cutter.port}", cutter if scheme == "ftp" else None
            )


@contextmanager
def serve_s3(sandbox: Sandbox, folder: Path, scheme: str) -> Iterator[Store]:
    program, port = find_server("rclone"), free_port()
    command = [program, "serve", "s3", f"--addr={HOST}:{port}", f"--auth-key=tester,{SECRET}"]
    command += ["--dir-cache-time=0", "--poll-interval=0", str(folder.parent)]

    def unfinished_uploads() -> int:
        listing = sandbox.run(
            *(
                "curl",
                "-s",
                "--noproxy",
                "*",
                "--aws-sigv4",
                "aws:amz:us-east-1:s3",
                "-u",
                f"tester:{SECRET}",
            ),
            *("-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", f"http://{HOST}:{port}/{folder.name}?uploads="),
        ).stdout
        assert "ListMultipartUploadsResult" in listing or "NoSuchUpload" in listing, listing
        return listing.count("<UploadId>")

    with running(command, port, sandbox.path / "rclone.log", sandbox.env), closing(Cutter(port)) as cutter:
        sandbox.env.update(
            AWS_ENDPOINT_URL=f"http://{HOST}:{cutter.port}",
            AWS_ACCESS_KEY_ID="tester",
            AWS_SECRET_ACCESS_KEY=SECRET,
        )
        yield Store(scheme, folder, f"s3://{folder.name}", cutter, unfinished_uploads)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments: object) -> None:
        pass


@contextmanager
def serve_web(
    sandbox: Sandbox, folder: Path, scheme: str, handler: type[SimpleHTTPRequestHandler] = QuietHandler
) -> Iterator[Store]:
    with ThreadingHTTPServer((HOST, 0), partial(handler, directory=str(folder))) as server:
        # Clients hang up in the middle of a file on purpose.
        server.handle_error = lambda *arguments: None  # type: ignore[assignment]
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(make_certificate(sandbox))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            with closing(Cutter(server.server_address[1])) as cutter:
                yield Store(scheme, folder, f"{scheme}://{HOST}:{cutter.port}", cutter)
        finally:
            server.shutdown()


SERVERS: dict[str, Callable[[Sandbox, Path, str], AbstractContextManager[Store]]] = {
    "local": serve_locally,
    "sftp": serve_ssh,
    "scp": serve_ssh,
    "ftp": serve_ftp,
    "ftps": serve_ftp,
    "s3": serve_s3,
    "http": serve_web,
    "https": serve_web,
}
READ_ONLY = ["http", "https"]
UNLISTABLE = ["scp", *READ_ONLY]


def served_folder(sandbox: Sandbox) -> Path:
    folder = sandbox.path / "served/files"
    folder.mkdir(parents=True)
    return folder


def serve(sandbox: Sandbox, scheme: str) -> AbstractContextManager[Store]:
    return SERVERS[scheme](sandbox, served_folder(sandbox), scheme)
