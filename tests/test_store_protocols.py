"""What is particular to each protocol: who is trusted, who is let in, and what cannot be done."""

import os
from contextlib import closing

import pytest

from postgres_server import HOST, free_port
from support import stores
from support.jobs import refuse_job, run_job
from support.servers import running
from support.ssh import add_to_config, start_sshd
from support.tables import create_numbered, numbered_csv


class TestSsh:
    @pytest.fixture
    def server(self, sandbox):
        (sandbox.path / "t.csv").write_text(numbered_csv(2))
        with closing(start_sshd(sandbox)) as server:
            yield server

    @pytest.fixture
    def fetch(self, sandbox, server):
        add_to_config(sandbox.env["XDG_CONFIG_HOME"], server.host_group("far"))
        return [sandbox, f"from=sftp://far{sandbox.path}/t.csv", "to=./got.csv"]

    def test_an_unknown_host_is_refused_and_the_remedy_works(self, sh, server, fetch):
        (server.folder / "known_hosts").unlink()

        reason = refuse_job(*fetch)
        assert "is not in" in reason and sh("ssh-keygen -lf ssh/host.pub").stdout.split()[1] in reason
        sh(reason.partition("add it with: ")[2])
        run_job(*fetch)

    def test_a_changed_or_revoked_key_is_refused(self, server, fetch):
        known = server.folder / "known_hosts"
        right = known.read_text()

        known.write_text(f"[{HOST}]:{server.port} {(server.folder / 'user.pub').read_text()}")
        assert "has changed" in refuse_job(*fetch)
        known.write_text(f"{right}@revoked * {(server.folder / 'host.pub').read_text()}")
        assert "revoked" in refuse_job(*fetch)

    def test_a_hashed_key_of_another_type_is_found_among_odd_lines(self, sh, server, fetch):
        known = server.folder / "known_hosts"
        known.write_text(f"[{HOST}]:{server.port} {(server.folder / 'host-ecdsa.pub').read_text()}")
        sh("ssh-keygen -H -f ssh/known_hosts")
        known.write_text(
            "# note\n\nnonsense\n@cert-authority * ssh-rsa AAAA\nx sk-new AAAA\n" + known.read_text()
        )

        run_job(*fetch)

    def test_without_a_config_the_agent_and_the_usual_files_serve(self, sandbox, sh, server):
        fetch = [sandbox, f"from=sftp://{HOST}:{server.port}{sandbox.path}/t.csv", "to=./got.csv"]
        sh("mkdir ~/.ssh && cp ssh/known_hosts ~/.ssh/")
        agent = sandbox.path / "agent"

        assert "ssh-agent" in refuse_job(*fetch)
        with running(["ssh-agent", "-D", "-a", agent], agent, sandbox.path / "agent.log", sandbox.env):
            sandbox.env["SSH_AUTH_SOCK"] = str(agent)
            sh("ssh-add ssh/user")
            run_job(*fetch)
        sh("cp ssh/user ~/.ssh/id_ed25519")
        run_job(*fetch)

    def test_a_closed_port_and_a_mistyped_key_are_explained(self, sandbox):
        assert "sshd is running" in refuse_job(
            sandbox, f"from=sftp://{HOST}:{free_port()}/t.csv", "to=./t.csv"
        )
        add_to_config(sandbox.env["XDG_CONFIG_HOME"], "[host far]\nadress = x")
        assert "the keys are address" in refuse_job(sandbox, "from=sftp://far/t.csv", "to=./t.csv")

    @pytest.mark.parametrize("scheme", ["sftp", "scp"])
    def test_a_private_file_stays_private(self, sandbox, sqlite, scheme):
        create_numbered(sqlite, 2)
        with stores.serve(sandbox, scheme) as store:
            (store.folder / "t.csv").touch(0o600)
            run_job(sandbox, sqlite, "from=shop/main/numbered", f"to={store.url}/t.csv", "validate=checksum")
        assert (store.folder / "t.csv").stat().st_mode & 0o777 == 0o600

    @pytest.mark.parametrize("command", ["internal-sftp", "/usr/lib/openssh/sftp-server"])
    def test_without_a_shell_a_file_is_made_but_not_replaced(self, sandbox, sqlite, command):
        create_numbered(sqlite, 2)
        with stores.serve_ssh(
            sandbox, stores.served_folder(sandbox), "sftp", f"ForceCommand {command}"
        ) as store:
            job = [sandbox, sqlite, "from=shop/main/numbered", f"to={store.url}/t.csv"]
            run_job(*job)
            sqlite.execute("DELETE FROM numbered")
            assert "no shell" in refuse_job(*job)
        assert store.names() == ["t.csv"] and (store.folder / "t.csv").read_text() == numbered_csv(2)


@pytest.mark.parametrize("url", ["ftp://me:sesame@far/t.csv", "sftp://me:ses/ame@far/t.csv"])
@pytest.mark.parametrize("where", [[], ["host=far"]])
def test_a_password_in_a_url_is_refused_and_not_kept(sandbox, sh, url, where):
    reason = refuse_job(sandbox, f"from={url}", "to=./t.csv", *where)

    assert "may not hold a password" in reason and "ame@" not in reason
    assert sh("grep -r ame@ home", check=False).status == 1


def test_a_url_that_no_store_takes_lists_those_that_do(sandbox):
    assert "sftp://" in refuse_job(sandbox, "from=gopher://far/t.csv", "to=./t.csv")
    assert "only be read" in refuse_job(sandbox, "from=./t.csv", f"to=http://{HOST}:{free_port()}/t.csv")


@pytest.mark.parametrize("scheme", ["https", "ftps"])
def test_a_certificate_that_is_not_trusted_is_refused(sandbox, scheme):
    with stores.serve(sandbox, scheme) as store:
        del sandbox.env["SSL_CERT_FILE"]
        assert "SSL_CERT_FILE" in refuse_job(sandbox, f"from={store.url}/t.csv", "to=./t.csv")


def test_ftp_needs_its_password_and_ftps_never_falls_back_to_plain_text(sandbox):
    with stores.serve(sandbox, "ftp") as store:
        assert "no TLS" in refuse_job(sandbox, f"from=ftps{store.url[3:]}/t.csv", "to=./t.csv")
        (sandbox.home / ".netrc").unlink()
        assert ".netrc" in refuse_job(sandbox, f"from={store.url}/t.csv", "to=./t.csv")


class TestS3:
    @pytest.fixture
    def store(self, sandbox):
        with stores.serve(sandbox, "s3") as served:
            yield served

    def test_a_listing_is_followed_over_its_pages(self, sandbox, store):
        for number in range(1005):
            (store.folder / f"{'a' if number < 1003 else 'z'}{number}.csv").write_text(f"id\n{number}\n")

        run_job(sandbox, f"from={store.url}/z*.csv", "to=./merged.csv")
        assert (sandbox.path / "merged.csv").read_text() == "id\n1003\n1004\n"

    def test_credentials_come_from_the_environment_or_a_profile(self, sandbox, store):
        (store.folder / "t.csv").write_text("id\n1\n")
        job = [sandbox, f"from={store.url}/t.csv", "to=./t.csv"]

        sandbox.env["AWS_SECRET_ACCESS_KEY"] = "wrong"
        assert "AWS_SECRET_ACCESS_KEY" in refuse_job(*job)
        del sandbox.env["AWS_ACCESS_KEY_ID"]
        sandbox.env["AWS_PROFILE"] = "work"
        os.mkdir(sandbox.home / ".aws")
        profile = f"[work]\naws_access_key_id = tester\naws_secret_access_key = {stores.SECRET}\n"
        (sandbox.home / ".aws/credentials").write_text(profile)
        run_job(*job)

    def test_what_cannot_be_done_is_refused_by_name(self, sandbox, sqlite, store):
        create_numbered(sqlite, 2)
        job = [sandbox, sqlite, "from=shop/main/numbered"]

        assert "NoSuchBucket" in refuse_job(*job, "to=s3://absent/t.csv")
        assert "compare=yes" in refuse_job(*job, f"to={store.url}/t.csv", "validate=checksum")
        assert "split=shard" in refuse_job(*job, f"to={store.url}/t.csv", "split=shard", "split_rows=1")


class OddServer(stores.QuietHandler):
    """It refuses HEAD, as the server of a signed URL does, and answers by the query."""

    def do_HEAD(self):
        self.send_error(403)

    def do_GET(self):
        body = b"id\n1\n2\n"
        query = self.path.partition("?")[2]
        self.protocol_version = "HTTP/1.1"
        self.send_response(302 if query == "moved" else 200)
        headers = {
            "moved": ("Location", "/elsewhere?chunked"),
            "chunked": ("Transfer-Encoding", "chunked"),
            "short": ("Content-Length", "100"),
        }
        self.send_header(*headers.get(query, ("Connection", "close")))
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body) if query == "chunked" else body)


def test_http_loads_only_what_is_known_to_be_whole(sandbox, sqlite):
    sqlite.create("t", "id integer")
    with stores.serve_web(sandbox, sandbox.path, "http", OddServer) as store:
        assert "broke off" in refuse_job(sandbox, sqlite, f"from={store.url}/t.csv?short", "to=shop/main")
        assert "no length" in refuse_job(sandbox, sqlite, f"from={store.url}/t.csv?endless", "to=shop/main")
        assert sqlite.contents("t") == []
        run_job(sandbox, sqlite, f"from={store.url}/t.csv?moved", "to=shop/main")
    assert sqlite.contents("t") == [(1,), (2,)]


def answering(headers_for, body):
    """A web server's handler, whose headers depend on the method."""

    class Handler(stores.QuietHandler):
        def do_HEAD(self):
            self.send_response(200)
            for name, value in {"Content-Length": len(body), **headers_for(self.command)}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(body)

    return Handler


@pytest.mark.parametrize(
    "headers_for, body, problem",
    [
        (lambda method: {"Content-Type": "text/html"}, b"\n<html>Sign in", "a web page"),
        (lambda method: {"Content-Encoding": "gzip"}, b"\x1f\x8b", "encoding gzip"),
        (lambda method: {"ETag": method}, b"id\n1\n", "changed while it was read"),
    ],
    ids=["page", "encoded", "mirror"],
)
def test_an_answer_that_is_not_the_file_is_refused(sandbox, headers_for, body, problem):
    with stores.serve_web(sandbox, sandbox.path, "http", answering(headers_for, body)) as store:
        assert problem in refuse_job(sandbox, f"from={store.url}/t.csv", "to=./got.csv")
    assert not (sandbox.path / "got.csv").exists()


def test_a_hiccup_after_the_last_byte_does_not_fail_a_download(sandbox):
    (sandbox.path / "t.csv").write_text(numbered_csv(2))
    requests = []

    class Handler(stores.QuietHandler):
        def send_head(self):
            requests.append(self.command)
            if (
                self.headers["Range"]
                or requests.count("GET")
                and len(requests) - requests.index("GET") in (2, 3)
            ):
                return self.send_error(416 if self.headers["Range"] else 503)
            return super().send_head()

    with stores.serve_web(sandbox, sandbox.path, "http", Handler) as store:
        run_job(sandbox, f"from={store.url}/t.csv", "to=./got.csv")
    assert (sandbox.path / "got.csv").read_text() == numbered_csv(2)


def test_a_copy_of_bytes_says_what_it_leaves_and_fakes_no_format(sandbox, sh):
    sh("mkdir -p in/inner out; echo id > in/t-00001.csv; echo id > out/t-00002.csv")

    result = sandbox.spoolfs("run", "from=./in", "to=./out/")

    assert 'folder "inner"' in result.stdout and "t-00002.csv: is not from this run" in result.stdout
    assert ".gz" in refuse_job(sandbox, "from=./in/t-00001.csv", "to=./t.csv.gz")
