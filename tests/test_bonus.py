"""Intrinsic rewards in ordinary runs."""

import pytest
import toys
from outputs import fingerprint, rows

import upslope

pytestmark = pytest.mark.usefixtures("no_report")


def test_counts_reach_a_reward_that_plain_exploration_misses():
    def trained(kind):
        settings = {"env.length": 20, "bonus.kind": kind}
        return upslope.train(toys.chain, curriculum="none", until=1, steps=15_000, set=settings)

    curious = trained("counts")
    assert curious.summary.solved
    assert {float(row["return"]) for row in rows(curious.folder, "episodes.csv")} <= {0, 1}
    assert not trained("none").summary.solved


@pytest.mark.parametrize(
    ("env", "learner", "kind"),
    [
        ("CartPole-v1", "dqn", "surprise"),
        ("CartPole-v1", "ppo", "prediction-error"),
        ("upslope/Parking-v0", "sac", "uncertainty"),
    ],
)
def test_a_run_with_a_bonus_resumes_exactly(env, learner, kind):
    keywords = {"learner": learner, "curriculum": "none", "until": "none", "set": {"bonus.kind": kind}}
    unbroken = upslope.train(env, steps=1400, **keywords)
    upslope.train(env, steps=900, out="parts", **keywords)
    upslope.resume("parts", steps=1400)
    assert fingerprint("parts") == fingerprint(unbroken.folder)


def test_a_bonus_cannot_go_with_bought_rewards():
    with pytest.raises(upslope.InputError, match="cannot go with rewards that are bought"):
        upslope.train("CartPole-v1", budget=10, set={"bonus.kind": "counts"})
