"""The components that ship with vidkit, registered like any other plugin's."""
