"""The optional step that runs clips through a model."""
