"""Pictures drawn from plain arrays, for results and panels alike."""
