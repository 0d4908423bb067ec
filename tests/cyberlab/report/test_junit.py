from xml.etree import ElementTree

import pytest

from cyberlab.evidence.manifest import Check
from cyberlab.model.verdict import Verdict
from cyberlab.report import junit
from tests.cyberlab.report.written import manifest

PASSED, INCONCLUSIVE, FAILED = Verdict


def suite(*arguments, **more):
    return ElementTree.fromstring(junit.render(manifest(*arguments, **more))).find("testsuite")


def test_each_check_is_a_case_with_a_name_of_its_own():
    found = suite(FAILED, [Check("same", result, "play.yaml:3", 0.5, "why") for result in Verdict])
    cases = [(case.get("name"), [child.tag for child in case]) for case in found.iter("testcase")]
    assert cases == [("same", []), ("same (2)", ["error"]), ("same (3)", ["failure"])]
    assert [found.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]


@pytest.mark.parametrize(("verdict", "element"), [(FAILED, "failure"), (INCONCLUSIVE, "error")])
def test_a_run_that_did_not_pass_is_never_all_green(verdict, element):
    found = suite(verdict, [Check("fine", PASSED, "play.yaml:3", 0)], ["the reason"])
    assert found.find(f"testcase/{element}").text == "the reason"


def test_any_text_stays_text():
    case = suite(FAILED, [Check('"<a>&\né', FAILED, "x", 0, "]]>\x00\x1b\uffff")]).find("testcase")
    assert (case.get("name"), case[0].text) == ('"<a>&\né', r"]]>\x00\x1b\uffff")
