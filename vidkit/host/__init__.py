"""The plugin host: what components are, how they are declared, and how they are found."""
