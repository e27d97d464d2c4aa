"""Jobs: functions from one source to a result."""
