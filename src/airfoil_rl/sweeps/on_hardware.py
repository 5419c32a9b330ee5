"""Does a sweep's jobs in turn on hardware, with the operator setting each new condition."""

from collections.abc import Callable, Sequence

from airfoil_rl.errors import ConfigError, RigError, Stopped
from airfoil_rl.runtime.children import as_report
from airfoil_rl.runtime.operator import Operator
from airfoil_rl.runtime.tunnel_setting import TunnelSetting
from airfoil_rl.sweeps.job import do_job
from airfoil_rl.sweeps.local import Assignment, Done
from airfoil_rl.sweeps.settings import Job


class HardwareTurns:
    def __init__(self, jobs: Sequence[Job], operator: Operator) -> None:
        flows = {
            flow
            for job in jobs
            if job.config.rig.devices
            for flow in (*job.config.training_flows, *job.evaluations)
        }
        self._has_several_conditions = len(flows) > 1
        self._operator = operator
        if self._has_several_conditions and not operator.confirm:
            raise ConfigError("Someone must set the tunnel between these runs: give `confirm`")

    def run_in_turn(
        self, orders: Sequence[Assignment], done: Done, say: Callable[[str], None]
    ) -> None:
        rigs = {job.config.rig.devices: job.config for job, _ in orders}
        for devices, config in rigs.items():
            if devices and self._has_several_conditions:
                # Nobody can assume where the wing was left, so the first run asks too.
                TunnelSetting(config, None).record(None)
        for job, folder in orders:
            say(f"Starting {job}.")
            try:
                do_job(job, folder, self._operator)
            except Stopped:
                raise
            except Exception as error:
                done(job, str(as_report(error, "run")))
                # Still air or a loose tube would spoil every later run too.
                if isinstance(error, RigError) and job.config.rig.devices:
                    raise
            else:
                done(job, "")
