"""Training a policy: the schedule, warm starts and resuming."""
