"""What the readings say about a rig: its zero, tubes, links, sensors and valve."""
