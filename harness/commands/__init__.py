"""The commands of the CLI. Each imports what it needs when it runs, so `--help` is quick."""
