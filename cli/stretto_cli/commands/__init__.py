"""The commands. `main.COMMANDS` lists them; a module is imported when one of its own is used."""
