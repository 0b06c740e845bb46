"""Tables of machine data to a drive."""
