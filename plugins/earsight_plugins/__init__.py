"""The built-in plugins. Each uses the same hooks as an outsider's."""
