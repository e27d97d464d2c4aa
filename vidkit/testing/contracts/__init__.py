"""What vidkit relies on from each kind of component, as checks that need no test framework."""
