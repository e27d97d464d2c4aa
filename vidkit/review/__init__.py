"""One page for any list, and the decisions that are made on it."""
