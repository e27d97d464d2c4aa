"""An open video: its frames, and what is known about them."""
