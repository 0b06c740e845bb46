"""Reading logs, tables and rock samples as the site saved them."""
