"""A package, so that the cluster stops when this folder's tests end."""
