"""The one loop that trains everything, its budgets, folders and executors."""
