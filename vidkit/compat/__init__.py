"""Stand-ins for the tools that vidkit replaces: changing the import is the whole migration."""
