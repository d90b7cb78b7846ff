"""A run's folder: training into it, resuming it, and using its models on later tables."""
