import traceback

import httpx2
import pytest

import osmos
from faults import replying


def test_a_client_finds_its_way_from_the_environment(osmos_medium, monkeypatch):
    env = osmos_medium.env("ana")
    monkeypatch.setenv("OSMOS_URL", env["OSMOS_URL"] + "/")
    monkeypatch.setenv("OSMOS_TOKEN", env["OSMOS_TOKEN"] + "\n")
    with osmos.Client() as client:
        assert client.post("message", {"text": "hello"}).sender == "ana"
        assert repr(client) == f"<Client of local at {osmos_medium.url}>"


def test_a_client_never_becomes_the_admin_by_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with osmos.LocalMedium(data=".osmos") as medium:
        monkeypatch.setenv("OSMOS_ADMIN_TOKEN", (tmp_path / ".osmos/admin.token").read_text())
        with pytest.raises(osmos.Unauthenticated, match="OSMOS_TOKEN"):
            osmos.Client(url=medium.url)


def test_among_several_spaces_the_admin_overrules_only_in_one_that_it_names(tmp_path):
    with osmos.LocalMedium(data=tmp_path) as medium:
        token = (tmp_path / "admin.token").read_text().strip()
        headers = {"Authorization": f"Bearer {token}"}
        url = f"{medium.url}/v1/spaces/newer"
        made = httpx2.put(url, content="preset = 'open'", headers=headers, trust_env=False)
        made.raise_for_status()
        with osmos.Client(url=medium.url, token=token) as admin:
            with pytest.raises(osmos.Invalid, match="several spaces"):
                admin.post("halt", {})
            assert not [event for event in admin.events() if event.type == "halt"]
        with osmos.Client(url=medium.url, space="local", token=token) as admin:
            assert admin.post("halt", {}).type == "halt"


def test_loopback_is_never_reached_through_a_proxy(osmos_medium, proxy, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    token = osmos_medium.env("ana")["OSMOS_TOKEN"]
    for url in (osmos_medium.url, osmos_medium.url.replace("127.0.0.1", "localhost")):
        with osmos.Client(url=url, token=token) as client:
            client.brief()
    assert proxy.bodies == []


def test_a_redirect_is_not_followed(far, proxy):
    proxy.faults = [replying(307, Location=f"{proxy.url}/elsewhere")]
    with pytest.raises(osmos.Unavailable, match="something else answered 307"):
        far.brief()
    assert len(proxy.bodies) == 1


def test_another_kind_of_server_is_named_as_such(far, proxy):
    proxy.faults = [replying(200, b"<html>")]
    with pytest.raises(osmos.Unavailable, match="something else may be listening"):
        far.brief()


SECRET = "osm_" + "secret"


@pytest.mark.parametrize(
    "settings",
    [
        lambda url: {"url": url, "token": SECRET},
        lambda url: {"url": url, "token": f"{SECRET}\nmore"},
        lambda url: {"url": url, "token": f"{SECRET}é"},
        lambda url: {"url": SECRET, "token": url},
        lambda url: {"url": url.replace("//", f"//ana:{SECRET}@"), "token": "other"},
    ],
)
def test_no_error_shows_a_token(osmos_medium, settings):
    with pytest.raises(osmos.Refusal) as refused, osmos.Client(**settings(osmos_medium.url)) as client:
        client.brief()
    assert SECRET not in "".join(traceback.format_exception(refused.value)) + repr(refused.value)


def test_no_repr_shows_a_token(osmos_medium, ana):
    with ana.intent("host/db-7", "restart") as hold:
        things = [osmos_medium, ana, vars(ana), vars(ana._connection), hold, osmos_medium.async_client("ana")]
        assert osmos_medium.env("ana")["OSMOS_TOKEN"] not in repr(things)
