"""The process inside the lab. It owns the services and the proxy, and answers the calls of the runner."""
