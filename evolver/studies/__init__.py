"""Many runs and baselines over an Executor: environments × methods × seeds."""
