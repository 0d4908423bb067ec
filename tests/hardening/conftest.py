import pytest

pytest.register_assert_rewrite("tests.hardening.checks")
