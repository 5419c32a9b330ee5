"""Deep Q-learning (Mnih et al., 2015), for actuators with a few levels."""
