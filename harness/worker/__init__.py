"""What runs inside a worker process: loading, timing and verifying."""
