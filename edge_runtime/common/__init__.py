"""What every layer may use: errors, events, text and safe files."""
