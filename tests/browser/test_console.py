import json

import pytest
from playwright.sync_api import expect

from cyberguard import chain
from tests.held import held

pytestmark = [pytest.mark.browser, pytest.mark.slow]

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with held(tmp_path_factory.mktemp("console"), "examples/tour") as lab:
        action = lab.propose("INC-1004", MARKUP)
        path = f"/actions/{action['action_id']}"
        lab.post("executor", f"{path}/approve", proposal_sha256=action["proposal_sha256"], approver="tester")
        lab.post("executor", f"{path}/execute")
        ids = {"incident_id": "INC-1004", "run_id": "run-1", "scenario_id": "lab_identity"}
        arguments = {"action_id": action["action_id"], "window_seconds": 1}
        lab.post("gateway", "/tools/recovery/metrics", **ids, arguments=arguments)
        yield lab


def unlock(page, lab, place="", token=None):
    page.goto(f"{lab.settings['GATEWAY_URL']}/console#{place}")
    page.get_by_label("Gateway token").fill(token or lab.settings["API_TOKEN"])
    page.keyboard.press("Enter")


def test_a_wrong_token_shows_nothing(page, lab):
    unlock(page, lab, token="wrong")
    expect(page.get_by_role("alert")).to_contain_text("does not accept")
    assert "INC-" not in page.content()


def test_the_keyboard_reaches_an_incident_whose_markup_is_text(page, lab):
    unlock(page, lab)
    expect(page.locator(".row")).to_have_count(4)
    place = page.locator(".row b").all_inner_texts().index("INC-1004")
    for key in ("/", "Tab", "End", "Home", *["ArrowDown"] * place, "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("region", name="Actions")).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0


def test_a_run_keeps_its_bytes_and_refresh_adds_no_evidence(page, lab):
    unlock(page, lab, "INC-1004")
    page.get_by_label("Run", exact=True).select_option("run-1")
    expect(page.get_by_text("Matches the bytes")).to_be_visible()
    expect(page.get_by_role("region", name="Timeline")).to_have_count(0)
    page.get_by_text("Preview").click()
    previewed = page.get_by_label("The export").input_value()
    with page.expect_response("**/runs/run-1") as reread:
        page.get_by_role("button", name="Refresh").click()
    assert reread.value.json()["evidence"] == json.loads(previewed)["evidence"]
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    for text in (previewed, download.value.path().read_text()):
        assert '"window_seconds":1.0' in text
        fields = json.loads(text)
        assert fields.pop("export_sha256") == chain.digest(fields)


def test_markup_in_an_alert_label_is_text(page, tmp_path):
    settings = "CYBERGUARD_GATEWAY_URL={{ services.gateway.url }}\nCYBERGUARD_API_TOKEN={{ secrets.api_token }}"
    handout = {"files": {"operator.env": settings}}
    alert = "{{ firing | combine({'labels': firing.labels | combine({'note': markup})}) }}"
    post = {"service": "bridge", "method": "POST", "path": "/alerts", "bearer": "{{ secrets.alert_token }}"}
    listing = {"service": "gateway", "path": "/incidents", "bearer": "{{ secrets.api_token }}"}
    tasks = [
        {"http": post | {"json": {"version": "4", "alerts": [alert]}}, "expect": {"status": 200}},
        {"http": listing, "until": "response.json.incidents | length == 1"},
    ]
    play = {"lab": {"extends": "alerts", "up": handout}, "vars": {"markup": MARKUP}, "tasks": tasks}
    (tmp_path / "alert.yaml").write_text(json.dumps([play]))
    with held(tmp_path, tmp_path / "alert.yaml") as lab:
        unlock(page, lab)
        page.locator(".row").click()
        expect(page.get_by_role("region", name="Alert")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0
