"""Each measure takes the contenders, and yields rows."""
