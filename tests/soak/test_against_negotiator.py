from tests.live.test_against_negotiator import assert_agreement

ROUNDS, PAIRS = 8, 50


def test_can_match_agrees_with_the_negotiator():
    matched = sum(assert_agreement(seed, PAIRS) for seed in range(1, ROUNDS + 1))

    print(f"\nAgreed on all {ROUNDS * PAIRS} pairs, of which the negotiator matched {matched}")
    assert 0.1 < matched / (ROUNDS * PAIRS) < 0.9
