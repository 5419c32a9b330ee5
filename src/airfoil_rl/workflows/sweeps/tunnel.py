"""Does a sweep's jobs in turn on hardware, with the operator setting each new condition."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from airfoil_rl.config.flow import Flow
from airfoil_rl.config.sweep import Job
from airfoil_rl.errors import ConfigError, RigError, Stopped
from airfoil_rl.runtime.children import as_report
from airfoil_rl.workflows.operator import Operator
from airfoil_rl.workflows.sweeps.job import do_job
from airfoil_rl.workflows.sweeps.local import Done, Order


class Tunnel:
    """Remembers the condition from one run to the next, so that only changes are asked for."""

    def __init__(self, jobs: Sequence[Job], operator: Operator) -> None:
        flows = {
            flow
            for job in jobs
            if job.config.rig.devices
            for flow in (*job.config.training_flows, *job.evaluations)
        }
        # With several conditions, nobody can assume where the wing was left.
        self._asks_first = len(flows) > 1
        self._flow: Flow | None = None
        self._operator = operator
        if self._asks_first and not operator.confirm:
            raise ConfigError("Someone must set the tunnel between these runs: give `confirm`")

    def run_in_turn(self, orders: Sequence[Order], done: Done, say: Callable[[str], None]) -> None:
        operator = replace(self._operator, confirm=self._confirm)
        for job, folder in orders:
            say(f"Starting {job}.")
            problem, asks = "", self._asks_first and job.config.rig.devices
            try:
                do_job(job, folder, operator, self._set if asks else None)
            except Stopped:
                raise
            except RigError as error:
                done(job, str(error))
                # Still air or a loose tube would spoil every later run too.
                if job.config.rig.devices:
                    raise
                continue
            except Exception as error:
                problem = str(as_report(error, "run"))
            done(job, problem)

    def _confirm(self, flow: Flow) -> bool:
        if flow != self._flow:
            ask, self._flow = self._operator.confirm, None
            self._flow = flow if ask and ask(flow) else None
        return flow == self._flow

    def _set(self, flow: Flow) -> None:
        if not self._confirm(flow):
            raise Stopped(f"Stopped: the change to {flow} was not confirmed")
