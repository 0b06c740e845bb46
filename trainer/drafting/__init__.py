"""`init`: a site's files, drafted from its logs."""
