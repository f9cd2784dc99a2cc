"""The recommendation endpoint on Ray Serve."""
