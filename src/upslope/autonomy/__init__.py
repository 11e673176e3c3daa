"""Autonomous behaviour: skills from examples, exploration, proposed skills and drives."""
