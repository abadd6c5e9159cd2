"""The user's reward function, as a search calls it on solutions that are not finished."""

from thinkledger.grading.scorers.user_function import UserFunction
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Problem, Submission, Verdict


class StepReward:
    def __init__(self, function: UserFunction) -> None:
        self._function = function
        self.record = [function.settings.scorer_name, function.version]

    def __call__(self, problem: Problem, solution: str) -> float:
        """A failure ends the sweep. A search that went on without its reward would pass for one with it."""
        try:
            reward = self._function.reward(Submission(solution, problem))
        except Exception as error:
            fault = str(error) or type(error).__name__
        else:
            if not isinstance(reward, Verdict):
                return reward
            fault = reward.detail or "it raised"
        raise ThinkledgerError(
            f"--reward failed on problem {problem.id}: {fault}. It must give a number for any beginning of a"
            f" solution, such as {solution[-200:]!r}."
        )
