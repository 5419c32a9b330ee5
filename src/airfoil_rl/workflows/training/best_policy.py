"""The choice of a run's best policy among its tests."""

from airfoil_rl.config.flow import Flow
from airfoil_rl.config.settings import Config
from airfoil_rl.config.task import DiscreteReward
from airfoil_rl.controllers.policy import Policy
from airfoil_rl.storage.episode import Episode
from airfoil_rl.storage.files import writing
from airfoil_rl.storage.policies import save_policy
from airfoil_rl.storage.run_folder import RunFolder
from airfoil_rl.task.metrics import Metrics


class BestPolicyTracker:
    """Ranks tested weights by these, in order:

    1. at how many conditions their test says something about the controller;
    2. at how many conditions they were tested;
    3. with the discrete reward, whether they were good at all of them;
    4. their worst mean reward.
    """

    def __init__(self, config: Config) -> None:
        self.best_tests: dict[Flow, Metrics] = {}
        self.best_policy: Policy | None = None
        self._must_be_good = isinstance(config.reward, DiscreteReward)
        self._best_rank: tuple[int, int, bool, float] | None = None
        self._version = -1
        self._tests: dict[Flow, Metrics] = {}

    def enter(self, test: Episode) -> bool:
        """Count a complete test, and say whether its weights are now the best."""
        if test.policy is None or test.metrics.mean_reward is None:
            return False
        if test.policy.version != self._version:
            self._version, self._tests = test.policy.version, {}
        self._tests[test.label.flow] = test.metrics
        # Where the flow needs no blowing, every policy looks perfect.
        telling = [each for each in self._tests.values() if not each.problem]
        results = telling or list(self._tests.values())
        rank = (
            len(telling),
            len(self._tests),
            self._must_be_good and all(each.good for each in results),
            min(each.mean_reward or 0.0 for each in results),
        )
        if self._best_rank is not None and rank < self._best_rank:
            return False
        self._best_rank, self.best_tests, self.best_policy = rank, dict(self._tests), test.policy
        return True


def restore_policies(run: RunFolder, config: Config) -> None:
    """Make best.h5 agree with the tests on disk, after a crash or after one was rejected."""
    tracker, has_tests = BestPolicyTracker(config), False
    damaged: list[Exception] = []
    for episode in run.episodes(damaged.append, weights=True):
        if episode.label.kind == "test" and episode.complete:
            has_tests = True
            tracker.enter(episode)
    # The best test may be the one that cannot be read.
    if damaged and run.best_policy_path.exists():
        return
    if tracker.best_policy:
        save_policy(run.best_policy_path, tracker.best_policy, config)
    elif has_tests:
        # Every test file still holds its weights.
        with writing(run.best_policy_path):
            run.best_policy_path.unlink(missing_ok=True)
