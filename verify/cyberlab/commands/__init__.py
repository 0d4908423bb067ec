"""One file for each subcommand of `cyberlab`."""
