import json
import sqlite3
import subprocess
from contextlib import closing
from itertools import count

import pytest
from playwright.sync_api import expect

from cyberguard import chain
from tests.bench.intake import deliver
from tests.bench.seeding import seed
from tests.browser.outage import seed_outage
from tests.cyberguard.operator.terminal import operate, settings_with_gateway
from tests.cyberguard.services import ALERT, SECRET, Services
from tests.held import held
from tests.support import BIN, eventually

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


@pytest.fixture
def services(tmp_path):
    with Services(tmp_path) as services:
        services.handout = {"GATEWAY_URL": services.url["gateway"], "API_TOKEN": SECRET["API_TOKEN"]}
        yield services


def unlock(page, settings, place=""):
    page.goto(f"{settings['GATEWAY_URL']}/console#{place}")
    page.get_by_label("Gateway token").fill(settings["API_TOKEN"])
    page.keyboard.press("Enter")


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_a_wrong_token_shows_nothing(page, lab):
    unlock(page, lab.settings | {"API_TOKEN": "wrong"})
    expect(page.get_by_role("alert")).to_contain_text("does not accept")
    assert "INC-" not in page.content()


def test_the_keyboard_reaches_an_incident_whose_markup_is_text(page, lab):
    unlock(page, lab.settings)
    expect(page.locator(".row")).to_have_count(4)
    place = page.locator(".row b").all_inner_texts().index("INC-1004")
    for key in ("/", "Tab", "End", "Home", *["ArrowDown"] * place, "Enter"):
        page.keyboard.press(key)
    expect(panel(page, "Actions")).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0
    assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0


def test_a_run_keeps_its_bytes_and_refresh_adds_no_evidence(page, lab):
    methods = set()
    page.on("request", lambda request: methods.add(request.method))
    unlock(page, lab.settings, "INC-1004")
    page.get_by_label("Run", exact=True).select_option("run-1")
    expect(page.get_by_text("Matches the bytes")).to_be_visible()
    expect(panel(page, "Timeline")).to_have_count(0)
    page.get_by_text("Preview").click()
    previewed = page.get_by_label("The export").input_value()
    with page.expect_response("**/runs/run-1") as reread:
        page.get_by_role("button", name="Refresh").click()
    assert reread.value.json()["evidence"] == json.loads(previewed)["evidence"]
    assert methods == {"GET"}
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    for text in (previewed, download.value.path().read_text()):
        assert '"window_seconds":1.0' in text
        fields = json.loads(text)
        assert fields.pop("export_sha256") == chain.digest(fields)


def test_an_export_that_was_altered_on_its_way_is_flagged(page, lab):
    page.route("**/runs/*", lambda route: route.fulfill(body=route.fetch().text().replace("tester", "forger")))
    unlock(page, lab.settings, "INC-1004/run-1")
    expect(page.get_by_text("Does not match the bytes")).to_be_visible()


def test_a_verification_stops_counting_once_its_action_is_undone(page, lab):
    unlock(page, lab.settings, "INC-1001/first-run")
    expect(panel(page, "Evidence")).to_contain_text("Does not count now")
    page.get_by_label("Run", exact=True).select_option("")
    expect(panel(page, "Timeline")).to_be_visible()
    expect(panel(page, "Recovery")).to_have_count(0)


def test_the_policy_forbids_markup_and_locking_empties_the_page(browser, lab):
    with browser.new_page() as page:
        unlock(page, lab.settings, "INC-1001")
        expect(panel(page, "Timeline")).to_be_visible()
        assert page.evaluate("() => { try { document.body.innerHTML = '<p>' } catch (e) { return e.name } }")
        page.get_by_role("button", name="Lock").click()
        assert "compromised-lab" not in page.content()


def test_the_next_step_is_named_until_the_action_is_verified(page, services):
    action = services.start("identity", "executor", "gateway").approved()["action_id"]
    unlock(page, services.handout, "INC-1")
    for verb in ("execute", "verify"):
        for name in ("Workflow", "Actions"):
            expect(panel(page, name)).to_contain_text(f"cyberguard actions {verb} {action}")
        assert operate(verb, action, **settings_with_gateway(services))[0] == 0
        page.get_by_role("button", name="Refresh").click()
    expect(panel(page, "Workflow")).to_contain_text("Nothing is left to do")
    page.get_by_label("Run", exact=True).select_option("run-1")
    expect(panel(page, "Export")).to_be_visible()
    expect(panel(page, "Actions")).to_contain_text("Its effect is verified")


def test_a_large_incident_shows_its_newest_records_and_the_older_on_request(page, services):
    seed(services.folder, 4 * 250, "INC-large")
    unlock(page, services.start("executor", "gateway").handout, "INC-large")
    actions = panel(page, "Actions")
    expect(actions.locator(".card")).to_have_count(100)
    expect(actions.locator(".card").last).to_contain_text("old-249")
    expect(page.locator(".timeline > li")).to_have_count(500)
    for older, shown in ((150, 200), (50, 250)):
        actions.get_by_text(f"{older} older", exact=True).click()
        expect(actions.locator(".card")).to_have_count(shown)


def test_a_conclusion_without_support_is_only_a_claim(page, lab):
    def conclude(outcome):
        body = {"incident_id": "INC-1003", "outcome": outcome, "summary": MARKUP}
        lab.request("gateway", "/tools/guardian/conclude", **body)
        page.get_by_role("button", name="Refresh").click()

    unlock(page, lab.settings, "INC-1003")
    shown = panel(page, "Agent's conclusion")
    conclude("resolved")
    expect(shown.locator(".badge")).to_have_text(["Sent back"])
    conclude("needs_operator")
    expect(shown.locator(".badge")).to_have_text(["Finding"])
    conclude("resolved")
    expect(shown.locator(".badge")).to_have_text(["Finding", "Unsupported"])
    expect(shown.get_by_role("heading", level=3)).to_contain_text(["Needs operator", "Claimed: resolved"])
    expect(shown.locator("blockquote")).to_have_text([MARKUP] * 2)


def test_a_run_shows_itself_alone_and_the_incident_also_what_has_no_run(page, services):
    services.start("executor", "gateway", EXECUTION_MODE="simulation")
    for run in ("run-1", "run-2", None):
        action = services.executed(run_id=run, idempotency_key=f"key-{run}", reason=f"Reason of {run}")
        ids = {"incident_id": "INC-1", "run_id": run, "scenario_id": "simulated_account_takeover"}
        body = ids | {"arguments": {"action_id": action["action_id"]}}
        assert services.call("gateway", "POST", "/tools/recovery/metrics", json=body).ok
    unlock(page, services.handout, "INC-1")
    expect(page.locator(".row .badge")).to_have_text("Completed (simulated)")
    expect(page.locator(".timeline .run")).to_have_text(["run-1"] * 5 + ["run-2"] * 5 + ["no run"] * 5)
    page.get_by_label("Run", exact=True).select_option("run-2")
    expect(panel(page, "Actions").locator(".prose")).to_have_text(["Reason of run-2"])
    expect(panel(page, "Evidence").locator(".prose")).to_have_text(["disable_account was simulated"])
    expect(panel(page, "Mode")).to_contain_text("Simulated")
    expect(panel(page, "Workflow")).to_have_count(0)


def test_markup_in_an_alert_is_text(page, services):
    services.start("executor", "gateway", "bridge")
    alert = ALERT | {
        "labels": ALERT["labels"] | {"note": MARKUP},
        "annotations": {"summary": MARKUP + "\u202e"},
    }
    services.call("bridge", "POST", "/alerts", json={"alerts": [alert]})
    eventually(lambda: services.call("gateway", "GET", "/incidents").json()["incidents"], "the incident")
    unlock(page, services.handout)
    page.locator(".row").click()
    expect(panel(page, "Workflow")).to_contain_text("calls guardian_query_prometheus")
    expect(panel(page, "Alert")).to_contain_text(f"note={MARKUP}")
    expect(panel(page, "Alert")).to_contain_text(MARKUP + "\\u202e")
    assert page.locator("main img").count() == 0


@pytest.fixture(params=["seeded", pytest.param("real", marks=pytest.mark.soak)])
def outage(request, services, tmp_path):
    """The way into the console of a completed rollback."""
    if request.param == "seeded":
        seed_outage(tmp_path)
        yield services.start("executor", "gateway").handout
        return
    subprocess.run([BIN / "cyberlab", "build", "programs"], check=True)
    with held(tmp_path, "examples/outage", "--play", "2") as lab:
        yield lab.settings


def test_a_rollback_shows_its_breach_difference_and_recovery_on_a_phone(page, outage):
    page.set_viewport_size({"width": 360, "height": 700})
    unlock(page, outage)
    page.locator(".row").click()
    expect(page.locator("[aria-current=step]")).to_have_text("Completed")
    expect(panel(page, "Diagnosis").locator(".reading p > *")).to_have_text(["0", "Healthy is at least 0.95"])
    expect(page.locator("del").last).to_have_text('"payments:bad"')
    expect(page.locator("ins").last).to_have_text('"payments:good"')
    expect(page.get_by_text("a server-side apply can meet a conflict").first).to_be_visible()
    expect(panel(page, "Recovery").locator(".reading .good")).to_contain_text(" · 1")
    assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")


@pytest.mark.parametrize(
    ("database", "notice"),
    [
        ("executor/ledger.db", "The audit ledger is invalid"),
        ("gateway/evidence.db", "The gateway's evidence is damaged"),
        (None, "The audit ledger is unavailable"),
    ],
)
def test_what_cannot_be_trusted_is_named_and_verifies_nothing(page, services, database, notice):
    seed_outage(services.folder)
    unlock(page, services.start("executor", "gateway").handout, "INC-1")
    expect(panel(page, "Actions")).to_contain_text("Verified")
    if database:
        with closing(sqlite3.connect(services.folder / database)) as db, db:
            assert db.execute("DELETE FROM records WHERE sequence = 2").rowcount == 1
    else:
        services.stop("executor")
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("main").get_by_role("alert")).to_contain_text(notice)
    expect(panel(page, "Workflow")).to_contain_text("Blocked")
    expect(panel(page, "Actions")).not_to_contain_text("Verified")
    expect(panel(page, "Recovery")).to_have_count(0)


def test_ten_thousand_incidents_are_read_a_page_at_a_time_and_found_by_id(page, services):
    def listed(number):
        expect(page.locator("#page")).to_have_text(f"Page {number}")
        expect(page.locator("#incidents")).not_to_have_attribute("aria-busy", "true")
        return page.locator(".row b").all_inner_texts()

    def find(text):
        page.get_by_role("searchbox").fill(text)
        page.keyboard.press("Enter")
        return expect(page.locator("main"))

    deliver(services.start("executor", "gateway", "bridge"), count(), 10_000)
    reads = []
    page.on("request", lambda request: "/incidents" in request.url and reads.append(request.url))
    unlock(page, services.handout)
    first = listed(1)
    page.get_by_role("button", name="Older").click()
    second = listed(2)
    page.get_by_role("button", name="Newer").click()
    assert listed(1) == first
    newest = services.call("gateway", "GET", "/incidents?limit=100").json()["incidents"]
    assert first + second == [each["incident_id"] for each in newest]
    assert len(reads) == 3

    oldest = services.call("gateway", "GET", "/incidents?before=2").json()["incidents"][0]["incident_id"]
    find(f" {oldest} ").to_contain_text(f"PaymentsFailing on shop/payments{oldest}")
    find("INC-none").to_contain_text("There is no incident INC-none")
    find("no such thing").to_contain_text("That is not an ID")
