"""Running a job over many sources."""
