"""Where tasks come from, and where their statuses are written back."""
