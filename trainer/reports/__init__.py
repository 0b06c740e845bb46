"""The training report and the ground report, on shared charts."""
