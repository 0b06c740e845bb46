"""The experiments of the three papers whose methods we build, repeated on our data."""
