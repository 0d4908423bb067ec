import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyberlab.explore.naming import Names
from cyberlab.lab import faults, wire
from cyberlab.lab.messages import Exchange


def run(*targets):
    return [
        Exchange(number, 0, "a->b", "GET", target, wire.request("GET", target, {}, None).record(0))
        for number, target in enumerate(targets, 1)
    ]


@pytest.mark.parametrize(
    ("one", "another", "names"),
    [
        (["/jobs/17?at=1", "/jobs/18"], ["/jobs/4?at=2", "/jobs/5"], ["/jobs/* #1", "/jobs/* #2"]),
        (["/apis/v1beta1/v2.1/x"], ["/apis/v1beta1/v2.1/x"], ["/apis/v1beta1/v2.1/x #1"]),
        (["/j/new", "/j/qzx/go"], ["/j/new", "/j/kpw/go"], ["/j/new #1", "/j/*/go #1"]),
        (["/j/new", "/j/a7"], ["/j/new", "/j/ab"], ["/j/new #1", "/j/* #2"]),
        (["/j/ab/t/cd"], ["/j/ef/t/gh"], ["/j/*/t/* #1"]),
    ],
)
def test_two_runs_of_a_play_get_the_same_names(one, another, names):
    learnt = Names(run(*one), run(*another))

    for targets in (one, another):
        assert [f"{place.path} #{place.nth}" for place in learnt.places(run(*targets))] == names


paths = st.lists(st.sampled_from(["a", "b", "7", "v1", "*", "", "%2F", "a%20b", "a+"]), min_size=1, max_size=3)
runs = st.lists(paths.map(lambda segments: "/" + "/".join(segments)), max_size=8)


@given(runs, runs, runs)
def test_a_name_leads_a_fault_to_its_own_exchange(one, another, targets):
    places = Names(run(*one), run(*another)).places(run(*targets))

    for position, place in enumerate(places):
        requests = (wire.request("GET", target, {}, None) for target in targets)
        matching = [index for index, request in enumerate(requests) if faults.fits(place.moment.match, request)]
        assert matching[place.nth - 1] == position
