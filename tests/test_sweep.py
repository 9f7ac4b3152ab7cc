"""The first problems of the sweep. `make sweep` runs 10,000."""

import pytest
import sweep


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_random_problems_are_solved(first):
    outcomes = {seed: sweep.run(seed) for seed in range(first, first + 100)}
    assert {
        seed: outcome for seed, outcome in outcomes.items() if outcome not in ("optimal", "hulls_meet")
    } == {}
