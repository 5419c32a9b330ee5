"""Score simple controllers, through the same loop and log as a learned policy."""

from airfoil_rl.config.baseline import is_baseline_spec as is_baseline_spec
from airfoil_rl.workflows.baseline_controllers import baseline_controller as baseline_controller
