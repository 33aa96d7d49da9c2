"""The `neurocourse` command."""
