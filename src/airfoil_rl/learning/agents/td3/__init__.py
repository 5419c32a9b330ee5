"""TD3 (Fujimoto, van Hoof and Meger, 2018), for commands anywhere in their ranges."""
