"""Lists of sources: text lists and tables, and what folders, archives and globs hold."""
