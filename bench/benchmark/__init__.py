"""Runs Wherry and its peers in turn, and compares them."""
