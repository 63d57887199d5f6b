"""Files and databases: one reader and one writer for each format."""
