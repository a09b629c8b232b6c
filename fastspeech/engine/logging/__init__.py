"""A run's metrics: computing them, and writing them to logs and trackers."""
