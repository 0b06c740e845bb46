"""What the crew sees: the web page and the panel registers."""
