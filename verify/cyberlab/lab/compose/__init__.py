"""A Compose file as a lab: what it says, and the images, networks and containers that are made of it."""
