"""Commands and exit codes. Each command imports its work late, so that --help stays quick."""
