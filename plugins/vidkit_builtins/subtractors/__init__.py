"""The built-in subtractors."""
