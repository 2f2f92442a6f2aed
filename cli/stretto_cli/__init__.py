"""The `stretto` command and the local launcher."""
