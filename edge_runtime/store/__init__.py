"""The SQLite database: schema, writing, retention and export."""
