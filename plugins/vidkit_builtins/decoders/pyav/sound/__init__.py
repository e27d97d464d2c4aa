"""A file's sound, on the frames' clock."""
