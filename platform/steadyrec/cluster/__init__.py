"""Starting or joining Ray, and the Ray Data stages."""
