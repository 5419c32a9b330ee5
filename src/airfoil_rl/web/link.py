"""The run as the web server sees it: the newest snapshot, and a way to ask for an action."""

import asyncio
import time
from typing import IO

from airfoil_rl.web.messages import Action, Snapshot, received, send

SILENCE_S = 1.0
ANSWER_S = 5.0
LOOK_EVERY_S = 0.005


class RunLink:
    def __init__(self, snapshot: Snapshot, actions: IO[bytes]) -> None:
        self.snapshot = snapshot
        self._heard_s = time.monotonic()
        self._actions = actions
        self._actions_sent = 0

    @property
    def silent(self) -> bool:
        """Whether the snapshot is too old to be shown as the present."""
        return not self.snapshot.is_final and time.monotonic() - self._heard_s > SILENCE_S

    def follow(self, snapshots: IO[bytes]) -> None:
        """Return when the command process has ended."""
        for snapshot in received(snapshots):
            self.snapshot, self._heard_s = snapshot, time.monotonic()

    async def ask(self, action: Action) -> bool:
        """Send it at once, and say whether the run carried it out."""
        send(self._actions, action)
        self._actions_sent = number = self._actions_sent + 1
        give_up_s = time.monotonic() + ANSWER_S
        while (snapshot := self.snapshot).actions_done < number:
            if snapshot.is_final or time.monotonic() > give_up_s:
                return False
            await asyncio.sleep(LOOK_EVERY_S)
        return True
