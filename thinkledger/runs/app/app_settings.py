"""The flags of a sweep that runs the user's app. No plan or ledger can set them, because they run code."""

from dataclasses import dataclass

from thinkledger.schema.errors import UsageError
from thinkledger.schema.settings import Settings, setting

ATTEMPTS_AT_ONCE = 8
"""How many attempts run at once, unless --batch-size says otherwise. A sweep also gives up if this many first
attempts make no call, or if this many in a row meet an outage.
"""


@dataclass(frozen=True, kw_only=True)
class AppSettings(Settings):
    title = "Your own app"

    app: str | None = setting(
        None,
        "Run this function on each problem, in place of one request.",
        metavar="FILE.py:FUNCTION",
        in_plan=False,
    )
    app_command: str | None = setting(
        None,
        "The same for a program, which reads a problem as JSON and prints its response.",
        metavar="TEXT",
        in_plan=False,
    )
    role: str | None = setting(
        None, "Sweep only the calls in which the app asks for this model.", metavar="MODEL", in_plan=False
    )
    max_steps: int = setting(
        200, "An attempt that makes more calls than this scores 0.", metavar="N", ge=1, in_plan=False
    )
    app_timeout: float = setting(
        300,
        "An attempt scores 0 if the app takes longer than this, not counting its calls.",
        metavar="SECONDS",
        gt=0,
        in_plan=False,
    )

    def __post_init__(self) -> None:
        if self.app and self.app_command:
            raise UsageError("--app and --app-command each name the app. Give one of them.")
        if self.role and not self.is_given:
            raise UsageError("--role names a model that your app calls. Name the app with --app.")

    @property
    def is_given(self) -> bool:
        return bool(self.app or self.app_command)
