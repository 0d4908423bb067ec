"""`cyberguard actions`: the commands of the person who approves and settles actions."""
