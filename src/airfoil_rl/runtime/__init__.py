"""The tick loop, its two clocks and the processes around it."""
