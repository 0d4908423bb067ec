"""`report.html` and an exploration's page, from real runs, opened from disk as a reviewer would."""

import pytest
from playwright.sync_api import expect

from tests.support import Project

pytestmark = [pytest.mark.browser, pytest.mark.slow]

MARKUP = '</pre><img src=x><script>document.title="run"</script>'
HOSTILE = f"""
- name: '{MARKUP}'
  lab: identity
  tasks:
    - name: '{MARKUP}'
      http:
        service: executor
        method: POST
        path: /actions/propose
        bearer: "{{{{ secrets.executor_token }}}}"
        json: {{incident_id: "{{{{ incident_id }}}}", run_id: "{{{{ run_id }}}}", action: disable_account,
               target: compromised-lab, idempotency_key: one, reason: '{MARKUP}'}}
      expect: {{json: {{status: '{MARKUP}'}}}}
"""


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("reports"))


@pytest.fixture(scope="module")
def crash(user):
    ran = user.cyberlab("run", "identity/executor-crash", "--jobs", 2)
    assert ran.code == 0, ran.out
    reports = [bundle / "report.html" for bundle in ran.bundles]
    return next(path for path in reports if "A disable is not repeated" in path.read_text()).as_uri()


@pytest.fixture(scope="module")
def grid(user):
    assert user.cyberlab("init", ".").code == 0
    narrowed = ("--link", "worker->fleet", "--fault", "drop_request", "--fault", "drop_response")
    ran = user.cyberlab("explore", "playbook.yaml", *narrowed, "--retry-wait", 0, "--artifacts", "explored #1")
    assert ran.code == 1, ran.out
    (path,) = user.folder.glob("explored #1/*.html")
    assert path.name in ran.out
    return path


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2


def test_the_report_tells_of_the_crash_and_fetches_nothing(page, crash):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(crash)

    expect(page.locator(".verdict")).to_contain_text("passed")
    expect(page.locator("#sequence .fault")).to_have_text("kill_caller_after")
    expect(page.locator("#sequence .crash")).to_have_text("executor killed")
    expect(page.locator("#ledger summary b").filter(has_text="execution_unknown")).to_be_visible()
    expect(page.locator("#what-this-does-not-prove")).to_contain_text("No person approved anything")
    assert requests == [crash]


def test_arrows_and_crashes_stand_on_their_lanes(page, crash):
    page.goto(crash)
    executor, identity = (centre(page.locator(".lanes b", has_text=name)) for name in ("executor", "identity"))
    arrow = page.locator(".request.faulted .arrow").bounding_box()
    drawn = (arrow["x"], arrow["x"] + arrow["width"], centre(page.locator(".crash > span")))
    assert drawn == pytest.approx((executor, identity, executor), abs=2)


def test_a_run_that_passed_shows_its_log_lines_only_when_asked(page, crash):
    page.goto(crash)
    restart = page.locator("#sequence .log", has_text="listening on").first
    expect(restart).to_be_hidden()
    page.get_by_label("Show lines from the services' logs").check()
    expect(restart).to_be_visible()


def test_a_message_opens_by_keyboard(page, crash):
    page.goto(crash)
    for key in ("Tab", "Tab", "Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    opened = page.locator("#sequence details[open] pre")
    expect(opened).to_contain_text("POST /actions/propose")
    expect(opened).to_contain_text("authorization: Bearer [secret:executor_token]")


def test_both_pages_fit_a_phone_and_follow_the_colour_scheme(page, crash, grid):
    page.set_viewport_size({"width": 340, "height": 700})
    for address in (crash, grid.as_uri()):
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        backgrounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2


def test_markup_is_shown_as_text(page, user):
    ran = user.play(HOSTILE)
    assert ran.code == 1, ran.out
    page.goto((ran.bundles[0] / "report.html").as_uri())

    expect(page.locator("h1")).to_have_text(MARKUP)
    assert (page.title(), page.locator("img, script").count()) == (f"Failed: {MARKUP}", 0)
    for part in ("#checks pre", "#sequence .task", "#sequence .request pre", "#ledger pre"):
        expect(page.locator(part).first).to_contain_text("</pre><img src=x><script>")


def test_the_policy_stops_a_script_that_found_its_way_in(browser, grid, tmp_path):
    spoiled = tmp_path / "spoiled.html"
    spoiled.write_text(grid.read_text().replace("<main>", f"<main>{MARKUP}"))
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(spoiled.as_uri())
        assert (page.locator("script").count(), page.title()[:7]) == (1, "Failed:")


def test_the_grid_leads_to_each_violation_and_on_to_its_run(page, grid, user):
    page.goto(grid.as_uri())
    expect(page.locator("tbody .mark.passed")).to_have_count(1)
    page.get_by_role("link", name="finding 1").press("Enter")
    expect(page.locator(":target")).to_contain_text("drop_response at worker->fleet")
    expect(page.locator(":target .story")).to_contain_text("again with a different Idempotency-Key")
    page.locator(":target a").press("Enter")
    expect(page.locator(".verdict")).to_contain_text("failed")
    expect(page.locator("#sequence .fault")).to_have_text("drop_response")
    page.get_by_role("link", name="See it in the sequence").click()
    expect(page.locator(":target")).to_contain_text("Without faults it did so only once")
    expect(page.locator("#retry tbody th")).to_have_text("Idempotency-Key")
    expect(page.locator("#sequence .log", has_text="will try again")).to_be_visible()
    key = page.locator("#provenance div", has_text="signing key").locator("dd").inner_text()
    assert f"key {key}" in user.cyberlab("verify", grid.parent).out

    assert user.cyberlab("verify", grid.parent).code == 0
    (violation,) = grid.parent.glob("violations/*.yaml")
    violation.write_text("[]")
    assert f"{violation.name} was changed after signing" in user.cyberlab("verify", grid.parent).out
