"""The tools that an agent has in every lab: to read an incident, to respond to it, and to conclude it."""
