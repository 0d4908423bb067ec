from cyberguard.clock import Clock


def test_it_follows_the_wall_forwards_and_keeps_counting_when_that_steps_back():
    walls = iter([1000, 5000, 10, 20, 6000])
    steadies = iter([0, 1, 2, 12, 13])
    clock = Clock(lambda: next(walls), lambda: next(steadies))

    assert [clock.now().timestamp() for _ in range(5)] == [1000, 5000, 5001, 5011, 6000]
