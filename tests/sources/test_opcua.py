"""OPC UA against node-opcua's server."""

import contextlib
import hashlib
import logging
import ssl
import struct
import time

import asyncua.sync
import pytest
from click.testing import CliRunner
from cryptography import x509

from edge_runtime.cli import main
from edge_runtime.common.errors import UserError
from edge_runtime.sources.health import LinkHealth
from edge_runtime.sources.opcua import session, slow_nodes
from edge_runtime.sources.source import ready_source
from tests.sources.peers.controllers import OpcUaPeer
from tests.sources.peers.sandbox import forbidden_in_probe
from tests.sources.test_contract import CHANNELS, TYPES, VALUES
from tests.support.plc import START_S, free_port, polled_values
from tests.support.service import RunningService

PASSWORD = "Tunnel-密码-7731"
ROW = [START_S, *VALUES]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    types = [*["float32"] * 10, "bit", "DateTime", "String", "uint16"]
    folder = tmp_path_factory.mktemp("plain")
    with OpcUaPeer(folder, types, maxNodesPerRead=4, maxSessions=2) as server:
        server.types = [*types[:11], "float64", "float32", "uint16"]
        yield server


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    options = {"modes": ["Sign", "SignAndEncrypt"], "policies": ["Basic256Sha256"]}
    folder = tmp_path_factory.mktemp("secure")
    with OpcUaPeer(folder, TYPES, password=PASSWORD, strict=True, **options) as server:
        server.show(ROW)
        server.der = ssl.PEM_cert_to_DER_cert(server.certificate.read_text())
        (folder / "password").write_text(f"{PASSWORD}\n", encoding="utf-8")
        (folder / "password").chmod(0o600)
        server.login = {
            "server_fingerprint": hashlib.sha256(server.der).hexdigest(),
            "username": "reader",
            "password_file": str(folder / "password"),
        }
        with opened(server, CHANNELS, **server.login) as source:
            server.first_fault = source.poll().fault
        for rejected in (folder / "pki/rejected").iterdir():
            rejected.rename(folder / "pki/trusted/certs" / rejected.name)
        server.stop()
        server.start()
        yield server


def opened(server, channels, **keys):
    source = ready_source(server.site(channels, **keys), "")
    source.resume(server.folder / "state", "")
    return contextlib.closing(source)


def named(count):
    return [{"name": f"c{n}"} for n in range(count)]


def test_only_a_good_status_gives_a_value_and_reads_keep_to_the_servers_limit(plain):
    statuses = ["Good", "BadSensorFailure", "UncertainLastUsableValue", "GoodClamped", "Good"] * 2
    plain.tell(*[(f"V{n}", n + 1, status) for n, status in enumerate(statuses)])
    plain.tell(("V10", True, "Good"), ("V11", START_S + 0.5, "Good"), ("V12", "12", "Good"))
    with opened(plain, named(13)) as source:
        expected = [1, None, None, 4, 5, 6, None, None, 9, 10, 1, START_S + 0.5, None]
        assert polled_values(source) == expected
        assert source.refused == ("c12",)
        assert "BadSensorFailure" in source.explore(source.site.channels[1])[0]


def test_one_bit_of_a_status_word(plain):
    plain.tell(("V13", 0b101, "Good"))
    channels = [{"name": f"c{n}", "address": "ns=2;s=V13", "type": "", "bit": n} for n in range(3)]
    with opened(plain, channels) as source:
        assert polled_values(source) == [1, 0, 1]


def test_a_namespace_may_be_given_by_its_name(plain):
    plain.tell(("V0", 7, "Good"))
    addresses = ["nsu=urn:example:tbm;s=V0", "nsu=urn:other;i=2259", "ns=2;s=v0", "i=2259"]
    channels = [{"name": f"c{n}", "address": address} for n, address in enumerate(addresses)]
    with opened(plain, channels) as source:
        assert polled_values(source) == [7, None, None, 0]


def test_a_namespace_that_is_registered_later_is_found_in_the_same_session(plain):
    plain.tell(("V0", 7, "Good"))
    channels = [{"name": "a"}, {"name": "b", "address": "nsu=urn:example:late;s=New"}]
    with opened(plain, channels) as source:
        assert polled_values(source) == [7, None]
        plain.tell(("New", 8, "Late"))
        assert (polled_values(source), source.refused) == ([7, 8], ())


def test_an_unknown_heartbeat_costs_only_itself(plain):
    plain.tell(("V0", 7, "Good"))
    beat = {"name": "beat", "role": "heartbeat", "address": plain.bad_address, "type": ""}
    with opened(plain, [{"name": "a"}, beat]) as source:
        health = LinkHealth(source.site, 0)
        for now_s in range(6):
            health.note(source.poll(), now_s)
        assert (health.state(5), source.refused) == ("live", ("beat",))


def test_a_server_with_no_good_value_is_a_fault(plain):
    plain.tell(("V0", 1, "BadNoCommunication"), ("V1", 2, "BadNoCommunication"))
    with opened(plain, named(2)) as source:
        assert "no good value (BadNoCommunication)" in source.poll().fault.text
        plain.tell(("V1", 2, "Good"))
        assert polled_values(source) == [None, 2]


def test_a_url_with_no_port_is_dialled_at_4840(plain, monkeypatch):
    dialled = []

    async def refusing(self, host, port):
        dialled.append((host, port))
        raise ConnectionRefusedError

    monkeypatch.setattr(asyncua.client.ua_client.UaClient, "connect_socket", refusing)
    for url in ("opc.tcp://127.0.0.1", "opc.tcp://[::1]/ua/server"):
        with opened(plain, named(1), url=url) as source:
            assert source.poll().fault.code == "plc_unreachable"
    assert dialled == [("127.0.0.1", 4840), ("::1", 4840)]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with OpcUaPeer(tmp_path_factory.mktemp("gateway"), ["float32"] * 8) as server:
        server.show(range(8))
        yield server


def test_a_limit_that_the_server_does_not_publish_is_found(gateway):
    gateway.tell(("", 3, "Limit"))
    with opened(gateway, named(8)) as source:
        assert source._connected().nodes_a_read == 0
        assert polled_values(source) == list(range(8))
    gateway.tell(("", 0, "Limit"))


def test_a_slow_node_costs_only_its_channel_and_is_tried_again(gateway, monkeypatch):
    monkeypatch.setattr(slow_nodes, "RETRY_AFTER_S", 0)
    gateway.tell(("V5", 5000, "Slow"))
    with opened(gateway, named(8), timeout_s=0.4, poll_interval_s=0.01) as source:
        assert source.latest().rows
        assert polled_values(source) == [0, 1, 2, 3, 4, None, 6, 7]
        assert source.refused == ("c5",)
        assert "longer than plc.timeout_s over c5" in source.refusal_remedy
        gateway.tell(("V5", 0, "Slow"))
        assert (polled_values(source), source.refused) == (list(range(8)), ())


def test_a_gateway_may_answer_from_what_it_read_since_the_last_poll(gateway):
    with opened(gateway, named(1), poll_interval_s=0.5) as source:
        polled_values(source)
    request = [frame for frame in gateway.frames() if gateway.reads_values(frame)][-1]
    assert struct.pack("<dII", 500, 3, 1) in request  # MaxAge, no time stamps, one node


@pytest.mark.parametrize("address", ["Thrust", "ns=2;i=x", "ns=99999;s=A", "ns=2;i=-1", "g=12"])
def test_a_malformed_node_is_refused_before_any_connection(plain, address):
    with pytest.raises(UserError, match="not an OPC UA node"):
        opened(plain, [{"name": "c", "address": address}])


def test_browsing_needs_no_channel_and_lists_what_to_paste(plain):
    plain.tell(("V0", 16400.1, "Good"))
    site = plain.site([{"name": "thrust", "address": "", "type": ""}])
    words = ["probe", "--site", str(site.path), "--state", str(plain.folder), "--browse"]
    for start, name in (([], "Machine/V0"), (["ns=2;s=Machine"], "V0")):
        lines = CliRunner().invoke(main, words + start).stdout.splitlines()
        assert ["ns=2;s=V0", "16400.1", "(Float)", name] in map(str.split, lines)


def test_sessions_are_given_back_and_a_broken_one_soon_lapses(plain):
    for _ in range(4):  # the server has room for two
        with opened(plain, named(1)) as source:
            assert source.poll().rows
    assert "close" in plain.services()[-2:]
    creations = [frame for frame in plain.frames() if plain.service(frame) == "create"]
    assert struct.unpack("<d", creations[-1][-12:-4]) == (10_000,)


@pytest.mark.parametrize("mode", ["sign", "encrypt"])
def test_a_secure_login_reads_and_the_password_is_never_on_the_wire(secure, mode):
    secure.relay.received.clear()
    with opened(secure, CHANNELS, security=mode, **secure.login) as source:
        assert polled_values(source) == ROW
    assert not any(PASSWORD.encode() in sent for sent in secure.relay.sent)
    in_clear = any(struct.pack("<d", VALUES[0]) in got for got in secure.relay.received)
    assert in_clear == (mode == "sign")


def test_the_best_policy_is_taken_and_a_login_is_encrypted_under_none_too(secure, tmp_path):
    policies = ["None", "Basic256Sha256", "Aes256_Sha256_RsaPss"]
    options = {"modes": ["None", "SignAndEncrypt"], "policies": policies, "password": PASSWORD}
    with OpcUaPeer(tmp_path, TYPES, **options) as server:
        server.show(ROW)
        der = ssl.PEM_cert_to_DER_cert(server.certificate.read_text())
        login = secure.login | {"server_fingerprint": hashlib.sha256(der).hexdigest()}
        with opened(server, CHANNELS, **login) as source:
            assert polled_values(source) == ROW
        assert b"#Aes256_Sha256_RsaPss" in server.relay.sent[-1]
        with opened(server, CHANNELS, security="none", **login) as source:
            assert polled_values(source) == ROW
        assert not any(PASSWORD.encode() in sent for sent in server.relay.sent)


def test_a_server_that_wants_the_password_in_clear_does_not_get_it(secure):
    """node-opcua always asks for it encrypted, so this one is asyncua's."""
    server, url = asyncua.sync.Server(), f"opc.tcp://127.0.0.1:{free_port()}"
    server.set_endpoint(url)
    server.set_security_policy([asyncua.ua.SecurityPolicyType.NoSecurity])
    server.aio_obj.iserver.certificate = x509.load_der_x509_certificate(secure.der)
    with server, opened(secure, CHANNELS, url=url, security="none", **secure.login) as source:
        assert "none was sent" in source.poll().fault.text


def test_encryption_needs_nothing_that_the_units_sandbox_forbids(secure):
    assert forbidden_in_probe(secure.site(CHANNELS, **secure.login), secure.folder / "state") == []


def test_the_channels_key_is_renewed_without_a_lost_poll(secure, monkeypatch):
    monkeypatch.setattr(session, "CHANNEL_LIFE_S", 8)
    with opened(secure, CHANNELS, **secure.login) as source:
        polled_values(source)
        secure.relay.sent[-1].clear()
        time.sleep(4)
        assert [polled_values(source), polled_values(source)] == [ROW, ROW]
        assert secure.relay.sent[-1].startswith(b"OPN")


def test_the_server_must_trust_this_pc_and_the_message_names_the_file(secure):
    assert secure.first_fault.code == "opcua_untrusted"
    assert str(secure.folder / "state/opcua-client.der") in secure.first_fault.text
    assert (secure.folder / "state/opcua-client.key").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("pin", ["", "ab" * 32])
def test_no_login_goes_to_a_server_that_is_not_the_pinned_one(secure, pin):
    secure.relay.sent.clear()
    with opened(secure, CHANNELS, **secure.login | {"server_fingerprint": pin}) as source:
        fault = source.poll().fault
    assert f'server_fingerprint = "{secure.login["server_fingerprint"]}"' in fault.text
    assert set(secure.services()) <= {"HEL", "OPN", "endpoints", "CLO"}


def test_a_thumbprint_may_be_typed_as_a_tool_shows_it(secure):
    pin = hashlib.sha1(secure.der).digest().hex(":").upper()
    with opened(secure, CHANNELS, **secure.login | {"server_fingerprint": pin}) as source:
        assert polled_values(source) == ROW


def test_security_is_never_lowered_to_suit_the_server(plain, secure):
    with opened(plain, named(1), server_fingerprint="ab" * 32) as source:
        assert source.poll().fault.code == "opcua_security"
    with opened(secure, CHANNELS) as source:
        assert 'Set security = "encrypt"' in source.poll().fault.text


@pytest.mark.parametrize(("mode", "code"), [(0o600, "opcua_login"), (0o644, "opcua_file")])
def test_a_wrong_password_and_one_that_others_can_read(secure, tmp_path, mode, code, caplog):
    (path := tmp_path / "password").write_text("not-this-one")
    path.chmod(mode)
    caplog.set_level(logging.DEBUG)
    with opened(secure, CHANNELS, **secure.login | {"password_file": str(path)}) as source:
        fault = source.poll().fault
        assert ("chmod 600" in source.plan_lines()[-1]) == (code == "opcua_file")
    assert fault.code == code
    assert "not-this-one" not in f"{fault} {caplog.text}"


def test_a_password_in_the_url_is_refused_and_not_repeated(plain):
    with pytest.raises(UserError, match="password_file") as refusal:
        opened(plain, named(1), url="opc.tcp://reader:hunter2@127.0.0.1:4840")
    assert "hunter2" not in str(refusal.value)


def test_the_password_is_in_nothing_that_the_service_keeps_or_shows(secure):
    site, state = secure.site(CHANNELS, **secure.login), secure.folder / "state"
    with RunningService(site.path, state) as service:
        service.wait_for_samples(1)
        shown = [str(service.api("diagnostics")), service.command("status", check=False).stdout]
        service.stop()
        shown.append(service.log)
    kept = [path.read_bytes() for path in state.rglob("*") if path.is_file()]
    assert not any(b"Tunnel-" in data for data in [*kept, *map(str.encode, shown)])
