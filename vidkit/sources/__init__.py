"""From what users name (files, folders, globs and lists) to single sources."""
