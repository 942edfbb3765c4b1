"""Where the models run: in this process, on a host, or on a Ray cluster."""
