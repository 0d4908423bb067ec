"""The runner's handle on a lab: connections to a supervisor, and the images that it runs in."""
