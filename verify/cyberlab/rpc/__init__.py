"""The typed calls between the runner and the supervisor, and the stream that carries them."""
